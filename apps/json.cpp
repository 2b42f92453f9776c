#include "json.hpp"

#include <nlohmann/json.hpp>

#include "conebeam/options.hpp"
#include "figures.hpp"

namespace conebeam::cli {

using Json = nlohmann::ordered_json;

namespace {

Json json_of(const StatsRow& row, const std::vector<double>& percents) {
  const Statistics& statistics = row.statistics;
  Json json{{"size", statistics.size},
            {"min", statistics.min},
            {"max", statistics.max},
            {"mean", statistics.mean},
            {"std", statistics.deviation},
            {"sum", statistics.sum},
            {"non_finite", statistics.non_finite},
            {"count", statistics.count}};
  for (std::size_t k = 0; k < percents.size(); ++k) {
    json["percentiles"].push_back({{"percent", percents[k]}, {"value", statistics.percentiles[k]}});
  }
  if (!statistics.histogram.empty()) {
    const auto [low, high] = statistics.histogram_range;
    json["histogram"] = {{"range", {low, high}}, {"counts", statistics.histogram}};
  }
  if (const auto& against = statistics.comparison) {
    json.update({{"rmse", against->rmse},
                 {"max_error", against->max_error},
                 {"psnr", against->psnr},
                 {"against_non_finite", against->non_finite}});
  }
  json["file"] = row.file;
  if (row.roi) json["roi"] = *row.roi;
  return json;
}

}  // namespace

std::string stats_json(const std::vector<StatsRow>& rows, const std::vector<double>& percents) {
  Json json = Json::array();
  for (const StatsRow& row : rows) json.push_back(json_of(row, percents));
  return (rows.size() == 1 ? json[0] : json).dump(2, ' ', false, Json::error_handler_t::replace) +
         '\n';
}

std::string stitch_json(const StitchJob& job, const StitchOutcome& outcome) {
  Json json{{"size", outcome.grid.size}};
  for (std::size_t k = 0; k < job.inputs.size(); ++k) {
    const auto& [shift, turn, gain, offset, z_measured] = outcome.placements[k];
    json["volumes"].push_back({{"file", job.inputs[k]},
                               {"shift_mm", {shift.x, shift.y, shift.z}},
                               {"turn", turn},
                               {"gain", gain},
                               {"offset", offset},
                               {"z_measured", z_measured}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string bench_json(const std::vector<BenchmarkResult>& results) {
  Json json = Json::array();
  for (const BenchmarkResult& result : results) {
    Json item{{"workload", result.workload}, {"device", result.device}};
    if (!result.kernel.empty()) item["kernel"] = result.kernel;
    item["precision"] = to_string(result.precision);
    for (const Figure& figure : figures) {
      if (figure.kind == result.kind) item[figure.key] = result.*figure.value;
    }
    item["reduced"] = result.reduced;
    json.push_back(std::move(item));
  }
  return json.dump(2) + '\n';
}

}  // namespace conebeam::cli
