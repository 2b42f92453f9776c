#include <fmt/format.h>

#include <algorithm>

#include "calibrate/balls/pose.hpp"
#include "conebeam/calibrate_job.hpp"
#include "conebeam/cancel.hpp"
#include "conebeam/error.hpp"
#include "conebeam/output_file.hpp"
#include "conebeam/tools.hpp"
#include "io/text.hpp"
#include "job/input.hpp"
#include "job/options/table.hpp"
#include "job/scan/adjust.hpp"
#include "job/tools/geometry_text.hpp"

namespace conebeam {
namespace {

/// The output's format, or nothing for a .toml file of settings.
std::optional<GeometryFormat> calibration_format(const CalibrateJob& job) {
  const std::filesystem::path output = job.output.value_or("");
  if (lower(output.extension().string()) != ".toml") {
    return job::output_format(job.format, output).value_or(GeometryFormat::matrices);
  }
  if (std::holds_alternative<std::monostate>(job.balls) && job.format.empty()) return {};
  throw InputError(
      fmt::format("--output {}: a scan.toml cannot hold the pose of every view. Write a .txt or "
                  ".xml file, and name it there, as in: geometry = \"geometry.txt\"",
                  output.string()));
}

/// Returns the text of a scan.toml for a fitted circle. Throws InputError unless those options
/// project the balls to the same pixels as the fit does.
std::string orbit_settings(const BallCalibration& result, const ScanInfo& info) {
  const auto fitted = [&](std::string_view name) {
    return std::ranges::find(result.orbit, name, &OrbitParameter::name)->value;
  };
  const ScanOptions settings{.rotate = info.options.rotate,
                             .source_axis = fitted("source_axis"),
                             .source_detector = fitted("source_detector"),
                             .pixel = info.pixel,
                             .step = fitted("step"),
                             .first_angle = info.options.first_angle,
                             .direction = RotationSense::given,
                             .axis_column = fitted("axis_column"),
                             .axis_tilt = fitted("axis_tilt"),
                             .central_row = fitted("central_row")};
  ScanOptions whole = settings;
  whole.rotate.reset();
  whole.direction.reset();
  whole.views = result.geometry.view_count();
  whole.detector = result.geometry.detector();
  const Geometry circle = make_geometry(whole);
  constexpr double widest_miss = 0.05;  // In pixels.
  for (Index k = 0; k < circle.view_count(); ++k) {
    for (const Ball& ball : result.balls) {
      const balls::Pixel miss = balls::project(circle.views()[k].matrix(), ball.center) -
                                balls::project(result.geometry.views()[k].matrix(), ball.center);
      if (miss.norm() < widest_miss) continue;
      throw InputError(
          "a .toml file cannot hold this orbit: the detector is turned, the angles are uneven, or "
          "the scan has a frame of its own. Write matrices, with a name that ends in .txt");
    }
  }
  return to_toml(settings);
}

/// Returns the diagnostics from opening the scan, without those about a search for the axis. The
/// axis is about to be fitted, so a failure of that search does not matter.
std::vector<Diagnostic> opening_diagnostics(const ScanInfo& info) {
  std::vector<Diagnostic> diagnostics = info.warnings;
  if (info.axis_unstated || is_auto(info.options.axis_column) || is_auto(info.options.axis_tilt)) {
    std::erase_if(diagnostics, [](const Diagnostic& diagnostic) {
      return diagnostic.text().find("axis") != std::string::npos;
    });
  }
  return diagnostics;
}

/// Undoes --crop and --bin, in the geometry and in the orbit's numbers.
void restore_stored_pixels(BallCalibration& result, const ScanInfo& info) {
  if (!info.options.crop && !info.options.bin) return;
  const Detector bin = info.options.bin.value_or(Detector{1, 1});
  const auto [left, top, columns, rows] = info.options.crop.value_or(std::array<Index, 4>{});
  // Where the first of the pixels that were used lies among the stored ones.
  const double first_column = double(left) + bin.middle_column();
  const double first_row = double(top) + bin.middle_row();
  std::vector<View> views = result.geometry.views();
  for (View& view : views) {
    view.column_step = view.column_step / double(bin.columns);
    view.row_step = view.row_step / double(bin.rows);
    view.first_pixel = view.pixel(-first_column, -first_row);
  }
  result.geometry = {info.detector.value(), std::move(views)};
  for (auto& [name, value, error] : result.orbit) {
    if (name == "axis_column") {
      value = unwound_orbit(result.geometry).axis_column;
      if (error) *error *= double(bin.columns);
    } else if (name == "central_row") {
      value = first_row + value * double(bin.rows);
      if (error) *error *= double(bin.rows);
    }
  }
}

/// Throws InputError unless the images' header centres them. RTK places the pixels by that header,
/// and the XML is written for centred images.
void require_centred_header(const ScanInfo& info) {
  const ScanOptions& options = info.options;
  if (!options.images || !info.scanner.empty() || options.rotate.value_or(0) != 0 ||
      options.sinogram.value_or(false))
    return;
  const ImageInfo header =
      open_images(*options.images, {.raw = options.raw_layout(), .series = false})->info();
  if (!header.origin || (options.pixel && header.origin == Vec3{})) return;
  const auto [across, down] = info.pixel.value();
  const Vec3 middle = *header.origin + info.detector->middle_column() * across * header.axes[0] +
                      info.detector->middle_row() * down * header.axes[1];
  if (header.axes == Grid().axes && std::hypot(middle.x, middle.y) < 0.01 * across) return;
  throw InputError(
      "RTK's XML is written for centred images, but the header of these places them elsewhere; "
      "write matrices, with a name that ends in .txt");
}

}  // namespace

BallCalibration run(const CalibrateJob& job, const JobHooks& hooks) {
  const std::optional<GeometryFormat> format = calibration_format(job);
  BallOptions method{.spacing = job.spacing,
                     .scanner_frame = job.scanner_frame,
                     .allow_skew = format != GeometryFormat::rtk};
  const auto* list = std::get_if<std::filesystem::path>(&job.balls);
  if (list != nullptr) method.balls = read_balls(*list);
  if (const auto* balls = std::get_if<std::vector<Ball>>(&job.balls)) {
    if (balls->empty()) throw InputError("the list of balls is empty");
    method.balls = *balls;
  }

  job::Monitor monitor(hooks);
  const CancelScope cancelling([&] { return monitor.cancelled(); });
  const OpenedScan scan = job::open_input(job.scan, job.options);
  const ScanInfo& info = scan.info;
  const ScanOptions options = job::override_options(info.options, job.options);
  monitor.on_options(options);
  if (options.every.value_or(1) != 1) {
    throw InputError("--every leaves out views, but the geometry must hold them all");
  }
  std::optional<OutputFile> file;
  if (job.output) {
    std::vector<std::filesystem::path> inputs = info.files;
    if (list != nullptr) inputs.push_back(*list);
    check_output(*job.output, inputs);
    if (format == GeometryFormat::rtk) require_centred_header(info);
    monitor.before_writing();
    file.emplace(*job.output);
  }
  monitor.add(info.notes, opening_diagnostics(info));

  method.limits = job::limits_of(options);
  method.progress = [&](double done) { return monitor.progress(done); };
  BallCalibration result = calibrate(scan, method);
  restore_stored_pixels(result, info);
  monitor.add(result.notes, result.warnings);
  if (file && format) file->commit(job::geometry_text(result.geometry, *format, monitor));
  if (file && !format) {
    file->commit(orbit_settings(result, info));
    monitor.note(fmt::format("use it as in: conebeam fdk {} --images SCAN", job.output->string()));
  }
  result.notes = monitor.notes();
  result.warnings = monitor.diagnostics();
  return result;
}

}  // namespace conebeam
