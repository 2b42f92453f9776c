#include "job/report_json.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "conebeam/calibrate_job.hpp"
#include "conebeam/morphometry.hpp"
#include "job/options/table.hpp"

namespace conebeam {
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

/// Rounds away the errors of trigonometry, so that 500 mm is not reported as 499.9999999.
double tidy(double value) { return std::round(value * 1e9) / 1e9 + 0.0; }
Json tidy(std::optional<double> value) { return value ? Json(tidy(*value)) : Json(); }

Json json_of(Vec3 v) { return {v.x, v.y, v.z}; }

Json json_of(const Grid& grid) {
  return {{"size", grid.size},
          {"voxel_mm", json_of(grid.voxel)},
          {"center_mm", json_of(grid.center)},
          {"axes", {json_of(grid.axes[0]), json_of(grid.axes[1]), json_of(grid.axes[2])}}};
}

Json json_of(const WorldBox& box) {
  return {box.low.x, box.high.x, box.low.y, box.high.y, box.low.z, box.high.z};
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
  const bool curved = scan.geometry && scan.geometry->curved();
  json["detector_radius_mm"] =
      curved ? Json(tidy(scan.geometry->views().front().curve.radius)) : Json();
  json["arc_deg"] = tidy(scan.arc);
  json["shifts"] = scan.settings.shifts.empty() ? Json() : Json(scan.settings.shifts);
  json["poses"] = Json();
  for (const auto& [shift, turn] : scan.settings.poses) {
    json["poses"].push_back({shift.x, shift.y, shift.z, turn.x, turn.y, turn.z});
  }
  json["signal"] = scan.settings.signal.empty() ? Json() : Json(scan.settings.signal);
  json["reversed"] = scan.reversed.value_or(false);
}

void add_orbit(Json& json, const std::optional<Orbit>& orbit, const ScanInfo& scan) {
  const auto on = [&](OrbitPath path, double Orbit::* field) {
    return orbit && orbit->path == path ? Json(tidy((*orbit).*field)) : Json();
  };
  json["path"] = orbit ? Json(to_string(orbit->path)) : Json();
  json["feed_mm"] = on(OrbitPath::helix, &Orbit::feed);
  json["pitch"] = on(OrbitPath::helix, &Orbit::pitch);
  json["turns"] = on(OrbitPath::helix, &Orbit::turns);
  json["laminography_deg"] = on(OrbitPath::laminography, &Orbit::laminography);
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

void add_messages(Json& json, const std::vector<std::string>& notes,
                  const std::vector<Diagnostic>& diagnostics) {
  json["notes"] = notes;
  json["warnings"] = texts_of(diagnostics);
  json["doubts"] = texts_of(doubts_among(diagnostics));
  json["diagnostics"] = Json::array();
  for (const auto& [cause, cure, severity] : diagnostics) {
    json["diagnostics"].push_back(
        {{"cause", cause}, {"cure", cure}, {"severity", to_string(severity)}});
  }
}

Json option_json(const auto& value) { return value; }

/// Writes whole numbers without a decimal point, and a single number without a list around it.
Json option_json(const std::vector<double>& numbers) {
  Json list;
  for (const double x : numbers)
    list.push_back(x == std::trunc(x) && std::abs(x) < 0x1p53 ? Json(Index(x)) : Json(x));
  return list.size() == 1 ? list[0] : list;
}

/// The keys are spelt as Python's keywords are, with _ for -.
Json json_of(const Settings& settings) {
  Json json = Json::object();
  if (settings.scan) json["scan"] = settings.scan->string();
  for (const auto& [name, value] : job::option_values(settings.options)) {
    std::string key(name);
    std::ranges::replace(key, '-', '_');
    json[key] = std::visit([](const auto& plain) { return option_json(plain); }, value);
  }
  if (!settings.options.i0_factors && !settings.i0_factors.empty()) {
    json["i0_factors"] = settings.i0_factors;
  }
  return json;
}

void add_fdk(Json& json, const JobReport& report) {
  json["backproject_s"] = report.fdk->backproject_s;
  json["gups"] = report.fdk->gups;
  add_workers(json, report.ranks);
  const FdkOptions method = report.options.fdk_options();
  json["precision"] = to_string(method.precision);
  json["filter"] = to_string(method.filter);
  json["cutoff"] = method.cutoff;
  add_orbit(json, report.plan->orbit, report.scan);
  json["bad_pixels"] = report.fdk->bad_pixels;
  json["plan"] = json_of(*report.plan);
  add_times(json, *report.fdk);
}

void add_solver_ranks(Json& json, const std::vector<RankReport>& ranks) {
  std::vector<std::string> names;
  Json shares;
  for (const RankReport& rank : ranks) {
    Json devices = Json::array();
    for (const DeviceReport& device : rank.report.devices) {
      devices.push_back({{"name", device.name}});
      if (std::ranges::count(names, device.name) == 0) names.push_back(device.name);
    }
    shares.push_back({{"rank", shares.size()}, {"host", rank.host}, {"devices", devices}});
  }
  json["devices"] = names;
  json["ranks"] = ranks.size();
  json["shares"] = shares;
}

void add_solver(Json& json, const JobReport& report) {
  const SolverReport& solver = *report.solver;
  add_solver_ranks(json, report.ranks);
  json["method"] = to_string(solver.method);
  json["weight"] = or_null(solver.weight);
  json["photons"] = or_null(solver.photons);
  json["nonnegative"] = solver.nonnegative;
  json["start"] = to_string(solver.start);
  json["converged"] = solver.converged;
  json["iterations"] = solver.residuals.size();
  json["residuals"] = solver.residuals;
  json["solved_grid"] = json_of(solver.grid);
  json["bad_pixels"] = solver.bad_pixels;
}

}  // namespace

std::string to_json(const ScanSummary& summary) {
  const ScanInfo& scan = summary.scan;
  Json json{{"kind", "scan"}};
  add_scan(json, scan);
  add_orbit(json, summary.orbit, scan);
  json["grid"] = summary.grid ? json_of(*summary.grid) : Json();
  json["devices"] = summary.plan ? Json(summary.plan->devices) : Json::array();
  json["plan"] = summary.plan ? json_of(*summary.plan) : Json();
  json["scanner"] = scan.scanner.empty() ? Json() : Json(scan.scanner);
  const Json unproven = scan.doubts;
  add_messages(json, scan.notes, scan.warnings);
  json["doubts"].insert(json["doubts"].end(), unproven.begin(), unproven.end());
  return text_of(json);
}

std::string to_json(const VolumeSummary& summary) {
  const ImageInfo& image = summary.image;
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  Json grid = json_of(image.grid());
  if (!summary.has_spacing) grid["voxel_mm"] = grid["center_mm"] = Json();
  return text_of({{"kind", "volume"},
                  {"format", image.format},
                  {"pixel_type", to_string(image.type)},
                  {"unit", text_or_null(to_string(image.unit))},
                  {"grid", grid},
                  {"box_mm", summary.has_spacing ? json_of(bounds_of(image.grid())) : Json()},
                  {"phases", image.phases},
                  {"min", summary.values.min},
                  {"max", summary.values.max},
                  {"mean", summary.values.mean},
                  {"non_finite", summary.values.non_finite},
                  {"frame_of_reference", text_or_null(image.frame.uid)},
                  {"patient_position", text_or_null(image.frame.position)},
                  {"notes", summary.notes}});
}

std::string to_json(const Morphometry& found) {
  return text_of({{"threshold", found.threshold},
                  {"peaks", found.peaks ? Json{found.peaks->low, found.peaks->high} : Json()},
                  {"volume_mm3", found.volume},
                  {"surface_mm2", found.surface},
                  {"cut_mm2", found.cut},
                  {"porosity", found.porosity},
                  {"pores", found.pores.size()},
                  {"thickness_mm", found.thickness},
                  {"thickness_std_mm", found.thickness_deviation},
                  {"thickness_max_mm", found.greatest_thickness},
                  {"outer_diameter_mm", found.outer_diameter},
                  {"box_mm", json_of(found.bounds)},
                  {"notes", found.notes}});
}

std::string to_json(const JobReport& report) {
  Json json{{"version", CONEBEAM_VERSION}, {"wall_s", report.wall_s}};
  add_scan(json, report.scan);
  json["grid"] = json_of(report.grid);
  json["phases"] = or_null(report.options.phases);
  add_values(json, report.options, report.quantisation);
  if (report.fdk && report.plan) add_fdk(json, report);
  if (report.solver) add_solver(json, report);
  json["settings"] = json_of(report.settings);
  add_messages(json, report.notes, report.diagnostics);
  return text_of(json);
}

std::string job::json_string(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_json(const BallCalibration& calibration) {
  Json json{{"version", CONEBEAM_VERSION},
            {"reprojection_error_px", calibration.reprojection_error},
            {"field_error_px", or_null(calibration.field_error)},
            {"shadows", calibration.shadows},
            {"orbit", nullptr},
            {"balls", Json::array()}};
  for (const auto& [name, value, error] : calibration.orbit) {
    json["orbit"][name] = {{"value", tidy(value)}, {"error", or_null(error)}};
  }
  for (const auto& [center, diameter] : calibration.balls) {
    json["balls"].push_back({{"center", json_of(center)}, {"diameter", diameter}});
  }
  for (const auto& error : calibration.view_errors)
    json["view_errors_px"].push_back(or_null(error));
  add_messages(json, calibration.notes, calibration.warnings);
  return text_of(json);
}

std::string job::registration_json(const Registration& result, const Monitor& monitor,
                                   double wall_s) {
  Json json{{"version", CONEBEAM_VERSION},
            {"wall_s", wall_s},
            {"devices", Json::array({result.device})},
            {"min_jacobian", result.least_jacobian}};
  for (const auto& [g, offset] : result.transform.affine.rows)
    json["affine"].push_back({g.x, g.y, g.z, offset});
  if (const auto motion = rigid_motion(result.transform)) {
    json["center_mm"] = json_of(motion->center);
    json["shift_mm"] = json_of(motion->pose.shift);
    json["rotation_deg"] = json_of(motion->pose.turn);
  }
  for (const Level& level : result.levels) {
    constexpr std::array models{"rigid", "affine", "bspline"};
    json["levels"].push_back(
        {{"model", models.at(std::size_t(level.model))},
         {"metric", level.similarity == Similarity::local_correlation ? "local correlation"
                                                                      : "mutual information"},
         {"samples", level.samples},
         {"evaluations", level.evaluations},
         {"information", level.information}});
  }
  add_messages(json, monitor.notes(), monitor.diagnostics());
  return text_of(json);
}

}  // namespace conebeam
