#include "job/scan/adjust.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"
#include "io/text.hpp"
#include "job/scan/feed.hpp"
#include "job/scan/motion.hpp"
#include "job/scan/shifts.hpp"

namespace conebeam::job {
namespace {

/// Turns a geometry into DICOM's frame, whose axes point to the patient's left, back and head. The
/// linacs' readers have x up and z towards the gantry. RTK follows IEC 61217, with z up and y
/// towards the gantry.
Geometry in_patients_frame(const Geometry& geometry, PatientPosition position, bool is_rtk) {
  using enum PatientPosition;
  const double head = position == hfs || position == hfp ? 1 : -1;
  const double supine = position == hfs || position == ffs ? 1 : -1;
  std::vector<View> views = geometry.views();
  for (View& view : views) {
    for (Vec3* v : {&view.source, &view.first_pixel, &view.column_step, &view.row_step}) {
      if (is_rtk) *v = {v->z, v->x, v->y};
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
  // Binning comes last, because FDK recognises a binned source and then bins on the device.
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

CalibrationLimits limits_of(const ScanOptions& options) {
  const ProcessorOptions given = options.processor_options();
  return {given.threads, given.memory};
}

Scan adjust(Scan scan, ScanInfo& info, const std::optional<ScanFiles>& files, Cluster* cluster) {
  settle_feed(scan, info, files);
  settle_axis_and_shifts(scan, info, files, cluster);
  reduce(scan, info);
  if (const auto position = info.options.patient_position) {
    scan.geometry = in_patients_frame(scan.geometry, *position, info.options.geometry.has_value());
  }
  settle_motion(scan, info, cluster);
  info.geometry = scan.geometry;
  info.settings.options.automatic.reset();  // The settings state what was found instead.
  return scan;
}

}  // namespace conebeam::job
