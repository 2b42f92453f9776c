#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "conebeam/error.hpp"
#include "conebeam/open.hpp"
#include "console.hpp"
#include "json.hpp"

namespace conebeam::cli {
namespace {

Diagnostic refusal_of(const std::string& reason) {
  return {"fdk will refuse this scan: " + reason, "mend that first", Severity::doubt};
}

template <class T>
void add_new(std::vector<T>& list, const std::vector<T>& more) {
  for (const auto& item : more) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  }
}

/// Goes as far towards a reconstruction as the files allow. What would stop fdk is a warning.
Findings examine(const InfoArguments& arguments) {
  Findings findings{describe(arguments.scan, arguments.options)};
  ScanInfo& info = findings.scan;
  std::optional<OpenedScan> scan;
  try {
    if (info.pixel_type && !info.refusal)
      info = scan.emplace(open(arguments.scan, arguments.options)).info;
  } catch (const InputError& fault) {
    if (info.scanner.empty()) throw;
    info.refusal = fault.what();
  }
  if (info.refusal) info.warnings.push_back(refusal_of(*info.refusal));
  if (!info.geometry) return findings;

  try {
    const Orbit& orbit = findings.orbit.emplace(analyse_orbit(*info.geometry));
    add_new(info.warnings, orbit.warnings);
    if (orbit.refusal) throw InputError(*orbit.refusal);
    findings.grid = choose_grid(*info.geometry, info.options.grid_options());
    if (!scan) return findings;
    const Fdk fdk(*scan, *findings.grid, info.options.fdk_options());
    findings.plan = fdk.plan();
    add_new(info.notes, fdk.plan().notes);
    add_new(info.warnings, fdk.plan().warnings);
  } catch (const InputError& refusal) {
    std::erase_if(info.warnings, [&](const Diagnostic& d) { return d.cause == refusal.what(); });
    info.warnings.push_back(refusal_of(refusal.what()));
  }
  return findings;
}

template <class... Values>
void print_row(const char* label, fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{:<20}{}\n", label, fmt::format(format, std::forward<Values>(values)...));
}

void print_findings(const Findings& findings) {
  const ScanInfo& scan = findings.scan;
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
  if (scan.arc) print_row("arc", "{:.5g} degrees", *scan.arc);
  if (const auto& orbit = findings.orbit) {
    print_row("coverage", "{}", to_string(orbit->coverage));
    print_row("axis", "at {} {:.2f}, tilted {:.2f} degrees", orbit->sideways ? "row" : "column",
              scan.stored_axis ? scan.stored_axis->column : orbit->axis_column, orbit->axis_tilt);
    print_row("field of view", "{:.4g} mm across, {:.4g} mm high", 2 * orbit->field_radius,
              orbit->field_height);
  }
  if (const auto& grid = findings.grid) {
    print_row("volume", "{}; {:.1f} MB", summary(*grid), 4e-6 * double(grid->voxels()));
  }
  if (const auto& plan = findings.plan) {
    const FdkOptions method = scan.options.fdk_options();
    print_row("method", "FDK, {} filter, {} precision, on {}", to_string(method.filter),
              to_string(method.precision), fmt::join(plan->devices, ", "));
    print_row("slabs", "{}", plan->slabs);
    for (const DevicePlan& lane : plan->lanes) print_row("plan", "{}", summary(lane));
  }
  for (const auto& note : scan.notes) print_row("note", "{}", note);
  for (const auto& doubt : scan.doubts) print_row("doubt", "{}", doubt);
  for (const auto& warning : scan.warnings) print_row("warning", "{}", warning.text());
}

}  // namespace

void run_info(const InfoArguments& arguments) {
  const Findings findings = examine(arguments);
  if (arguments.json) {
    fmt::print("{}", info_json(findings));
  } else {
    print_findings(findings);
  }
}

}  // namespace conebeam::cli
