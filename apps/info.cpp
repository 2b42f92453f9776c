#include <fmt/format.h>

#include "commands.hpp"
#include "conebeam/job.hpp"
#include "console.hpp"

namespace conebeam::cli {
namespace {

template <class... Values>
void print_row(const char* label, fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{:<20}{}\n", label, fmt::format(format, std::forward<Values>(values)...));
}

void print_scan(const ScanSummary& found) {
  const ScanInfo& scan = found.scan;
  if (!scan.scanner.empty()) print_row("scanner", "{}", scan.scanner);
  print_row("format", "{}{}", scan.format,
            scan.pixel_type ? ", " + to_string(*scan.pixel_type) : "");
  if (scan.views) print_row("views", "{}", *scan.views);
  if (const auto size = scan.detector) {
    print_row("detector", "{} x {} pixels", size->columns, size->rows);
  }
  if (scan.pixel) print_row("pitch", "{:.6g} mm", fmt::join(*scan.pixel, " x "));
  if (scan.geometry && scan.geometry->parallel()) print_row("beam", "parallel");
  if (scan.source_axis) print_row("source to axis", "{:.6g} mm", *scan.source_axis);
  if (scan.source_detector) print_row("source to detector", "{:.6g} mm", *scan.source_detector);
  if (scan.geometry && scan.geometry->curved()) {
    print_row("detector radius", "{:.6g} mm", scan.geometry->views().front().curve.radius);
  }
  if (found.orbit) print_row("path", "{}", path_of(*found.orbit));
  const bool helix = found.orbit && found.orbit->path == OrbitPath::helix;
  if (scan.arc && !helix) print_row("arc", "{:.5g} degrees", *scan.arc);
  if (const auto& orbit = found.orbit) {
    if (orbit->path == OrbitPath::laminography) {
      print_row("laminography", "{:.4g} degrees", orbit->laminography);
    }
    print_row("coverage", "{}", to_string(orbit->coverage));
    print_row("axis", "at {} {:.2f}, tilted {:.2f} degrees", orbit->sideways ? "row" : "column",
              scan.stored_axis ? scan.stored_axis->column : orbit->axis_column, orbit->axis_tilt);
    print_row("field of view", "{:.4g} mm across, {:.4g} mm high", 2 * orbit->field_radius,
              orbit->field_height);
  }
  if (const auto& grid = found.grid) {
    print_row("volume", "{}; {:.1f} MB", summary(*grid), 4e-6 * double(grid->voxels()));
  }
  if (const auto& plan = found.plan) {
    const FdkOptions method = scan.options.fdk_options();
    print_row("method", "FDK, {} filter, {} precision, on {}", to_string(method.filter),
              to_string(method.precision), fmt::join(plan->devices, ", "));
    print_row("slabs", "{}", plan->slabs);
    for (const DevicePlan& lane : plan->lanes) print_row("plan", "{}", summary(lane));
  }
  for (const auto& note : scan.notes) print_row("note", "{}", note);
  for (const auto& doubt : scan.doubts) print_row("unproven", "{}", doubt);
  for (const auto& warning : scan.warnings) print_row("warning", "{}", warning.text());
  if (!doubts_among(scan.warnings).empty() && found.plan) {
    print_row("verdict", "the result would be in doubt, so fdk needs --force");
  }
}

void print_volume(const VolumeSummary& found) {
  const ImageInfo& image = found.image;
  const Grid grid = image.grid();
  print_row("format", "{}, {}", image.format, to_string(image.type));
  if (found.has_spacing) {
    print_row("volume", "{}", summary(grid));
    print_row("box", "{} mm", summary(bounds_of(grid)));
    const auto text = [](Vec3 v) {
      return fmt::format("({:.4g}, {:.4g}, {:.4g})", v.x + 0.0, v.y + 0.0, v.z + 0.0);
    };
    print_row("axes", "{}, {}, {}", text(grid.axes[0]), text(grid.axes[1]), text(grid.axes[2]));
  } else {
    print_row("volume", "{} voxels of no stated size", fmt::join(grid.size, " x "));
  }
  if (image.phases > 1) print_row("phases", "{}", image.phases);
  print_row("values", "{:.6g} to {:.6g}{}, with a mean of {:.6g}", found.values.min,
            found.values.max, image.unit == Unit::hounsfield ? " HU" : "", found.values.mean);
  if (found.values.non_finite > 0) print_row("not finite", "{} voxels", found.values.non_finite);
  if (!image.frame.uid.empty()) print_row("frame of reference", "{}", image.frame.uid);
  if (!image.frame.position.empty()) print_row("patient position", "{}", image.frame.position);
  for (const auto& note : found.notes) print_row("note", "{}", note);
}

}  // namespace

void run_info(const InfoArguments& arguments) {
  if (names_volume(arguments.scan, arguments.options)) {
    const VolumeSummary found = volume_info(arguments.scan, arguments.options);
    return arguments.json ? fmt::print("{}", to_json(found)) : print_volume(found);
  }
  const ScanSummary found = info(arguments.scan, arguments.options);
  if (arguments.json) {
    fmt::print("{}", to_json(found));
  } else {
    print_scan(found);
  }
}

}  // namespace conebeam::cli
