#include "job/scan/adjust.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/calibration.hpp"
#include "conebeam/orbit.hpp"
#include "io/scanners/i0_factors.hpp"
#include "io/text.hpp"
#include "job/scan/measure.hpp"
#include "job/scan/questions.hpp"

namespace conebeam::job {
namespace {

CalibrationLimits limits_of(const ScanOptions& options) {
  const FdkOptions method = options.fdk_options();
  return {method.threads, method.memory};
}

FoundExposure measure_source(const Scan& scan, const ScanInfo& info) {
  return concerning("--i0 auto", [&] { return find_exposure(scan, limits_of(info.options)); });
}

void follow_source(Scan& scan, ScanInfo& info, FoundExposure found) {
  auto& [exposure, saw_air] = found;
  const std::string i0 = exposure.flat.size() > 1 ? "the scanner's flat"
                                                  : fmt::format("{:.6g}", exposure.flat.front());
  if (saw_air && exposure.view_scale.empty()) {
    info.notes.push_back(fmt::format(
        "I0 is {} throughout, since no pixels stay clear for long enough to follow it", i0));
  } else if (saw_air) {
    const auto [least, most] = std::ranges::minmax(exposure.view_scale);
    info.notes.push_back(fmt::format("I0 is {}, times {:.1f}% to {:.1f}% view by view", i0,
                                     100 * least, 100 * most));
  } else {
    info.warnings.push_back(
        {fmt::format("--i0 auto: no pixels see air steadily, so I0 is taken as {} throughout: "
                     "values may be offset, and any drift remains",
                     i0),
         "give --flat or a number for --i0", Severity::doubt});
  }

  Settings& settings = info.settings;
  settings.options.i0.reset();
  if (exposure.flat.size() == 1) settings.options.i0 = exposure.flat.front();
  settings.i0_factors = exposure.view_scale;
  // A scanner's own factors have been set aside, and must stay so when the job is repeated.
  if (exposure.view_scale.empty() && !scan.exposure->view_scale.empty()) {
    settings.i0_factors.assign(scan.exposure->view_scale.size(), 1);
  }
  scan.exposure = std::move(exposure);
}

/// Checks an open beam that a scanner's files do not state against the air in the views.
void check_open_beam(Scan& scan, ScanInfo& info, const scanners::Vendor& vendor) {
  constexpr double tolerance = 0.02;
  // The search knows nothing of a chamber, so it finds the level for the chamber's mean reading.
  FoundExposure found = concerning(vendor.file.string(),
                                   [&] { return find_exposure(scan, limits_of(info.options)); });
  const double usual = scan.exposure->flat.front();
  const double seen = found.exposure.flat.front();
  if (std::abs(seen / usual - 1) < tolerance) return;
  if (found.saw_air && vendor.scan.open_beam == scanners::OpenBeam::nominal) {
    return follow_source(scan, info, std::move(found));
  }
  info.warnings.push_back(
      {fmt::format("{} comes with no air scan, and the views are as bright as {:.6g} where the "
                   "usual open beam is {:.6g}, so the values would be offset",
                   vendor.file.string(), seen, usual),
       "give an air scan with --flat or, if there was no bowtie filter, the open beam with --i0",
       Severity::doubt});
}

void apply_factors(Scan& scan, ScanInfo& info, std::span<const std::filesystem::path> view_files) {
  const std::filesystem::path& file = *info.options.i0_factors;
  if (!scan.exposure) {
    throw InputError(
        "--i0-factors needs --flat or --i0: without them, the views are line integrals");
  }
  const std::vector<float> factors = concerning(
      file.string(), [&] { return scanners::parse_i0_factors(read_text(file), view_files); });
  if (std::ssize(factors) != scan.geometry.view_count()) {
    throw InputError(fmt::format("{} has {} factors, but the scan has {} views", file.string(),
                                 factors.size(), scan.geometry.view_count()));
  }
  scan.exposure->view_scale = info.settings.i0_factors = factors;
}

/// Rounds to the places that are printed, so that typing the values gives the same volume.
double rounded(double value) { return std::round(1000 * value) / 1000 + 0.0; }

AxisSearch axis_search(const Scan& scan, const ScanInfo& info) {
  const ScanOptions& options = info.options;
  // A tilt that was not asked for is sought only if there are enough rows, to spare a warning.
  const bool tall = scan.geometry.detector().rows >= fewest_rows_for_tilt;
  return {.column = is_auto(options.axis_column) || info.axis_unstated,
          .tilt = is_auto(options.axis_tilt) || (info.axis_unstated && !options.axis_tilt && tall),
          .limits = limits_of(options)};
}

/// Where the search is unsure but agrees with the scanner's own software, that software's upright
/// axis is taken.
void settle_by_hints(FoundAxis& found, const std::vector<double>& hints, ScanInfo& info) {
  if (!found.column) return;
  const auto miss = [&](double hint) { return std::abs(hint - *found.column); };
  const auto nearest = std::ranges::min_element(hints, {}, miss);
  if (nearest == hints.end() || miss(*nearest) > 1) return;
  info.notes.push_back(fmt::format(
      "the views agree with the scanner's software, which put the axis at column {:.2f}",
      *nearest));
  const bool unsure = !doubts_among(found.warnings).empty();
  if (unsure && !info.options.axis_tilt && std::abs(found.tilt.value_or(0)) < 0.3) {
    found = {.column = *nearest};
  }
}

void centre(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files) {
  const ScanOptions& options = info.options;
  const AxisSearch search = axis_search(scan, info);
  if (!search.column && !search.tilt) return;

  FoundAxis found = find_axis(scan, search);
  if (files && info.axis_unstated) {
    settle_by_hints(found, files->images.vendor->axis_hints, info);
  }
  if (!found.column && info.axis_unstated && has_limited_angle(scan.geometry)) {
    found.warnings = {
        {"the files state no axis, and so short an arc holds no opposite rays to find it "
         "by. It stays where it was, and an error in it mostly moves the volume",
         "give --axis-column if it is known"}};
  }
  info.warnings.insert(info.warnings.end(), found.warnings.begin(), found.warnings.end());

  const Orbit orbit = analyse_orbit(scan.geometry);
  const AxisPosition current{orbit.axis_column, orbit.axis_tilt};
  // The values of the options that gave the current geometry. They differ from `current` by what a
  // scanner's wobbling detector or tilted axis adds.
  const double middle = scan.geometry.detector().middle_column();
  AxisPosition axis =
      files ? AxisPosition{number_of(options.axis_column).value_or(middle), 0} : current;
  std::string note = "the axis was found at";
  if (found.column) {
    axis.column = rounded(axis.column + *found.column - current.column);
    note += fmt::format(" --axis-column {:.3f}", axis.column);
  }
  if (found.tilt) {
    axis.tilt = rounded(axis.tilt + *found.tilt - current.tilt);
    note += fmt::format(" --axis-tilt {:.3f}", axis.tilt);
  }
  ScanOptions settled = options;
  if (search.column) settled.axis_column = info.settings.options.axis_column = axis.column;
  if (search.tilt) settled.axis_tilt = info.settings.options.axis_tilt = axis.tilt;
  if (!found.column && !found.tilt) return;
  scan.geometry =
      files ? find_geometry(settled, files->images).geometry : with_axis(scan.geometry, axis);
  info.notes.push_back(note);
}

/// From a gantry's frame, with x up and z towards the gantry, to DICOM's: left, back and head.
Geometry in_patients_frame(const Geometry& geometry, PatientPosition position) {
  using enum PatientPosition;
  const double head = position == hfs || position == hfp ? 1 : -1;
  const double supine = position == hfs || position == ffs ? 1 : -1;
  std::vector<View> views = geometry.views();
  for (View& view : views) {
    for (Vec3* v : {&view.source, &view.first_pixel, &view.column_step, &view.row_step}) {
      *v = {head * supine * v->y, -supine * v->x, head * v->z};
    }
  }
  return {geometry.detector(), std::move(views)};
}

void reduce(Scan& scan, ScanInfo& info) {
  const ScanOptions& options = info.options;
  if (!options.crop && !options.bin && !options.every) return;
  const Orbit whole = analyse_orbit(scan.geometry);
  info.stored_axis = {whole.axis_column, whole.axis_tilt};
  if (options.crop) {
    const std::array<Index, 4> crop = *options.crop;
    scan = concerning("--crop", [&] {
      return cropped(std::move(scan), {crop[0], crop[0] + crop[2]}, {crop[1], crop[1] + crop[3]});
    });
  }
  if (options.every) {
    scan = concerning("--every", [&] { return every_nth_view(std::move(scan), *options.every); });
  }
  // HistogramBins comes last, because FDK recognises a binned source and then bins on the device.
  if (options.bin) {
    // The rows are limited so that one number serves for a fan beam too.
    const Index rows = std::min(options.bin->rows, scan.geometry.detector().rows);
    scan = concerning("--bin", [&] { return binned(std::move(scan), options.bin->columns, rows); });
  }
  info.notes.push_back(fmt::format(
      "a quick look, from {} views of {} x {} pixels; the axis is still given in stored pixels",
      scan.geometry.view_count(), scan.geometry.detector().columns, scan.geometry.detector().rows));
}

}  // namespace

Scan adjust(Scan scan, ScanInfo& info, const std::optional<ScanFiles>& files) {
  if (info.options.i0_factors) {
    apply_factors(scan, info, files ? files->images.files : std::vector<std::filesystem::path>());
  }
  if (is_auto(info.options.i0)) follow_source(scan, info, measure_source(scan, info));
  if (files && files->location.vendor) {
    const scanners::Vendor& vendor = *files->location.vendor;
    if (scan.exposure && vendor.scan.open_beam != scanners::OpenBeam::stated) {
      check_open_beam(scan, info, vendor);
    }
    answer_questions(scan, info, files->location, files->images, axis_search(scan, info));
  }
  centre(scan, info, files);
  reduce(scan, info);
  if (const auto position = info.options.patient_position) {
    scan.geometry = in_patients_frame(scan.geometry, *position);
  }
  info.geometry = scan.geometry;
  return scan;
}

}  // namespace conebeam::job
