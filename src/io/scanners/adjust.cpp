#include "io/scanners/adjust.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/calibration.hpp"
#include "conebeam/orbit.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

SurveyLimits limits_of(const ScanOptions& options) {
  const FdkOptions method = options.fdk_options();
  return {method.threads, method.memory};
}

void follow_source(Scan& scan, ScanInfo& info) {
  auto [exposure, saw_air] =
      concerning("--i0 auto", [&] { return find_exposure(scan, limits_of(info.options)); });
  const std::string i0 = exposure.flat.size() > 1 ? "the scanner's flat"
                                                  : fmt::format("{:.6g}", exposure.flat.front());
  if (saw_air) {
    const auto [least, most] = std::ranges::minmax(exposure.view_scale);
    info.notes.push_back(fmt::format("I0 is {}, times {:.1f}% to {:.1f}% view by view", i0,
                                     100 * least, 100 * most));
  } else {
    info.warnings.push_back(
        {fmt::format("--i0 auto: no pixels see air in every view, so I0 is taken as {} throughout: "
                     "values may be offset, and any drift remains",
                     i0),
         "give --flat or a number for --i0", Severity::doubt});
  }
  scan.exposure = std::move(exposure);
}

/// To the places that are printed, so that giving the values back gives the same volume.
double rounded(double value) { return std::round(1000 * value) / 1000 + 0.0; }

void centre(Scan& scan, ScanInfo& info) {
  const ScanOptions& options = info.options;
  // Unasked, a tilt is not worth the warning that too few rows would give.
  const bool tall = scan.geometry.detector().rows >= fewest_rows_for_tilt;
  const AxisSearch search{
      .column = is_auto(options.axis_column) || info.axis_unstated,
      .tilt = is_auto(options.axis_tilt) || (info.axis_unstated && !options.axis_tilt && tall),
      .limits = limits_of(options)};
  if (!search.column && !search.tilt) return;

  const FoundAxis found = find_axis(scan, search);
  info.warnings.insert(info.warnings.end(), found.warnings.begin(), found.warnings.end());
  if (!found.column && !found.tilt) return;
  const Orbit orbit = analyse_orbit(scan.geometry);
  AxisPosition axis{orbit.axis_column, orbit.axis_tilt};
  std::string note = "the axis was found at";
  if (found.column) {
    // A scanner's record of a wobbling detector is added to the option.
    const double wobble = orbit.axis_column - scan.geometry.detector().middle_column();
    axis.column = rounded(*found.column - wobble) + wobble;
    note += fmt::format(" --axis-column {:.3f}", axis.column - wobble);
  }
  if (found.tilt) {
    // Likewise for what a tilted stand adds.
    const double stand = orbit.axis_tilt - number_of(options.axis_tilt).value_or(0);
    axis.tilt = rounded(*found.tilt - stand) + stand;
    note += fmt::format(" --axis-tilt {:.3f}", axis.tilt - stand);
  }
  scan.geometry = with_axis(scan.geometry, axis);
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
      return cropped(scan, {crop[0], crop[0] + crop[2]}, {crop[1], crop[1] + crop[3]});
    });
  }
  if (options.bin) {
    // So that one number serves for a fan beam too.
    const Index rows = std::min(options.bin->rows, scan.geometry.detector().rows);
    scan = concerning("--bin", [&] { return binned(scan, options.bin->columns, rows); });
  }
  if (options.every) {
    scan = concerning("--every", [&] { return every_nth_view(scan, *options.every); });
  }
  info.notes.push_back(fmt::format(
      "a quick look, from {} views of {} x {} pixels; the axis is still given in stored pixels",
      scan.geometry.view_count(), scan.geometry.detector().columns, scan.geometry.detector().rows));
}

}  // namespace

Scan adjust(Scan scan, ScanInfo& info) {
  if (is_auto(info.options.i0)) follow_source(scan, info);
  centre(scan, info);
  reduce(scan, info);
  if (const auto position = info.options.patient_position) {
    scan.geometry = in_patients_frame(scan.geometry, *position);
  }
  info.geometry = scan.geometry;
  return scan;
}

}  // namespace conebeam::scanners
