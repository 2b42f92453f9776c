#include "json.hpp"

#include <nlohmann/json.hpp>

#include "conebeam/options.hpp"

namespace conebeam::cli {

using Json = nlohmann::ordered_json;

std::string stats_json(const Statistics& statistics, const std::vector<double>& percents) {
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
  return json.dump(2) + '\n';
}

std::string bench_json(const std::vector<BenchmarkResult>& results) {
  Json json = Json::array();
  for (const BenchmarkResult& result : results) {
    json.push_back({{"workload", result.workload},
                    {"device", result.device},
                    {"kernel", result.kernel},
                    {"precision", to_string(result.precision)},
                    {"gups", result.gups},
                    {"rmse_hu", result.rmse_hu},
                    {"host_to_host_s", result.host_to_host_s}});
  }
  return json.dump(2) + '\n';
}

}  // namespace conebeam::cli
