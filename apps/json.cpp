#include "json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace conebeam::cli {
namespace {

using Json = nlohmann::ordered_json;

/// File names need not be UTF-8, but JSON must be.
std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Without the rounding errors of trigonometry, so that 500 mm does not come back as 499.9999999.
double tidy(double value) { return std::round(value * 1e9) / 1e9 + 0.0; }
Json tidy(std::optional<double> value) { return value ? Json(tidy(*value)) : Json(); }

Json json_of(Vec3 v) { return {v.x, v.y, v.z}; }

Json json_of(const Grid& grid) {
  return {{"size", grid.size},
          {"voxel_mm", json_of(grid.voxel)},
          {"center_mm", json_of(grid.center)},
          {"axes", {json_of(grid.axes[0]), json_of(grid.axes[1]), json_of(grid.axes[2])}}};
}

void add_scan(Json& json, const ScanInfo& scan) {
  json["format"] = scan.format;
  json["pixel_type"] = scan.pixel_type ? Json(to_string(*scan.pixel_type)) : Json();
  json["views"] = or_null(scan.views);
  json["columns"] = scan.detector ? Json(scan.detector->columns) : Json();
  json["rows"] = scan.detector ? Json(scan.detector->rows) : Json();
  json["pixel_mm"] = scan.pixel ? Json{tidy((*scan.pixel)[0]), tidy((*scan.pixel)[1])} : Json();
  json["source_axis_mm"] = tidy(scan.source_axis);
  json["source_detector_mm"] = tidy(scan.source_detector);
  json["arc_deg"] = tidy(scan.arc);
}

void add_orbit(Json& json, const std::optional<Orbit>& orbit, const ScanInfo& scan) {
  json["coverage"] = orbit ? Json(to_string(orbit->coverage)) : Json();
  json["axis_column"] = orbit ? Json(tidy(orbit->axis_column)) : Json();
  json["axis_tilt_deg"] = orbit ? Json(tidy(orbit->axis_tilt)) : Json();
  if (scan.stored_axis) json["axis_column"] = tidy(scan.stored_axis->column);
}

Json json_of(const FdkPlan& plan) {
  Json json{{"slabs", plan.slabs}, {"devices", Json::array()}};
  for (const DevicePlan& lane : plan.lanes) {
    json["devices"].push_back({{"name", lane.device},
                               {"slab_slices", lane.slab_slices},
                               {"band_rows", lane.band_rows},
                               {"batch_views", lane.batch_views},
                               {"host_bytes", lane.host_bytes},
                               {"device_bytes", lane.device_bytes}});
  }
  return json;
}

void add_workers(Json& json, const std::vector<RankReport>& ranks) {
  std::vector<std::string> names;
  std::string kernels;
  Json shares;
  for (const RankReport& rank : ranks) {
    // Ranks mostly repeat one another's devices, which are then named once.
    const std::vector<std::string> earlier = names;
    Json devices = Json::array();
    for (const auto& [name, kernel, slices] : rank.report.devices) {
      devices.push_back({{"name", name}, {"kernel", kernel}, {"slices", slices}});
      if (std::ranges::count(earlier, name) > 0) continue;
      names.push_back(name);
      kernels += (kernels.empty() ? "" : ",") + kernel;
    }
    shares.push_back({{"rank", shares.size()},
                      {"host", rank.host},
                      {"first_slice", rank.slices.begin},
                      {"slices", rank.slices.size()},
                      {"reconstruct_s", rank.report.wall_s},
                      {"devices", devices}});
  }
  json["devices"] = names;
  json["kernel"] = kernels;
  json["ranks"] = ranks.size();
  json["shares"] = shares;
}

void add_times(Json& json, const Report& report) {
  for (const auto& [name, busy_s, bytes] : report.stages) {
    json["stages"].push_back({{"name", name},
                              {"busy_s", busy_s},
                              {"bytes", bytes},
                              {"bytes_per_s", busy_s > 0 ? double(bytes) / busy_s : 0}});
  }
  for (const auto& [name, seconds] : report.parts) {
    json["parts"].push_back({{"name", name}, {"seconds", seconds}});
  }
  json["bottleneck"] = report.bottleneck;
}

void add_values(Json& json, const ScanOptions& options, const std::optional<Quantisation>& q) {
  json["unit"] = to_string(options.volume_options().unit);
  json["water_per_mm"] = or_null(options.hu);
  json["mask"] = options.mask.value_or(false);
  json["dtype"] = q ? "uint16" : "float32";
  json["range"] = q ? Json{q->range.low, q->range.high} : Json();
  json["slope"] = q ? q->slope : 1;
  json["intercept"] = q ? q->intercept : 0;
}

}  // namespace

std::string json_string(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string info_json(const Findings& findings) {
  Json json;
  add_scan(json, findings.scan);
  add_orbit(json, findings.orbit, findings.scan);
  json["grid"] = findings.grid ? json_of(*findings.grid) : Json();
  json["devices"] = findings.plan ? Json(findings.plan->devices) : Json::array();
  json["plan"] = findings.plan ? json_of(*findings.plan) : Json();
  json["scanner"] = findings.scan.scanner.empty() ? Json() : Json(findings.scan.scanner);
  json["doubts"] = findings.scan.doubts;
  json["notes"] = findings.scan.notes;
  json["warnings"] = texts_of(findings.scan.warnings);
  return text_of(json);
}

std::string report_json(const Results& results) {
  const auto& [report, ranks, scan, plan, grid, quantisation] = results;
  Json json{{"version", CONEBEAM_VERSION},
            {"wall_s", report.wall_s},
            {"backproject_s", report.backproject_s},
            {"gups", report.gups}};
  add_workers(json, ranks);
  const FdkOptions method = scan.options.fdk_options();
  json["precision"] = to_string(method.precision);
  json["filter"] = to_string(method.filter);
  json["cutoff"] = method.cutoff;
  add_scan(json, scan);
  add_orbit(json, plan.orbit, scan);
  json["grid"] = json_of(grid);
  json["bad_pixels"] = report.bad_pixels;
  add_values(json, scan.options, quantisation);
  json["plan"] = json_of(plan);
  add_times(json, report);
  json["notes"] = scan.notes;
  json["warnings"] = texts_of(report.warnings);
  return text_of(json);
}

std::string solver_json(const SolverResults& results) {
  const auto& [report, scan, grid, remarks, wall_s, quantisation] = results;
  Json json{{"version", CONEBEAM_VERSION},
            {"wall_s", wall_s},
            {"devices", Json::array({report.device})},
            {"ranks", 1},
            {"method", to_string(scan.options.solver_options().method)},
            {"iterations", report.residuals.size()},
            {"residuals", report.residuals}};
  add_scan(json, scan);
  json["grid"] = json_of(grid);
  json["solved_grid"] = json_of(report.grid);
  json["bad_pixels"] = report.bad_pixels;
  add_values(json, scan.options, quantisation);
  json["notes"] = remarks.notes();
  json["warnings"] = texts_of(remarks.warnings());
  return text_of(json);
}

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
  return text_of(json);
}

std::string registration_json(const Registration& result, const Remarks& remarks, double wall_s) {
  Json json{{"version", CONEBEAM_VERSION},
            {"wall_s", wall_s},
            {"devices", Json::array({result.device})},
            {"min_jacobian", result.least_jacobian}};
  for (const auto& [g, offset] : result.transform.affine.rows)
    json["affine"].push_back({g.x, g.y, g.z, offset});
  for (const Level& level : result.levels) {
    constexpr std::array models{"rigid", "affine", "bspline"};
    json["levels"].push_back({{"model", models.at(std::size_t(level.model))},
                              {"samples", level.samples},
                              {"evaluations", level.evaluations},
                              {"information", level.information}});
  }
  json["notes"] = remarks.notes();
  json["warnings"] = texts_of(remarks.warnings());
  return text_of(json);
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
  return text_of(json);
}

}  // namespace conebeam::cli
