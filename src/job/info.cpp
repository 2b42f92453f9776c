#include <fmt/format.h>

#include <algorithm>

#include "conebeam/automatic.hpp"
#include "conebeam/error.hpp"
#include "conebeam/job.hpp"
#include "io/images/whole_volume.hpp"
#include "job/input.hpp"
#include "job/options/table.hpp"
#include "job/parts.hpp"
#include "job/phases.hpp"

namespace conebeam {
namespace {

Diagnostic refusal_of(const std::string& reason) {
  return {"fdk will refuse this scan: " + reason, "mend that first", Severity::doubt};
}

/// Opens the scan, if it has images that can be opened. `info` is filled in either way.
std::optional<OpenedScan> try_to_open(const ScanInput& input, const ScanOptions& options,
                                      ScanInfo& info) {
  if (const auto* path = std::get_if<std::filesystem::path>(&input)) {
    info = describe(*path, options);
    if (!info.pixel_type || info.refusal) return {};
  }
  try {
    OpenedScan scan = job::open_input(input, options);
    info = scan.info;
    info.options = job::override_options(info.options, options);
    return scan;
  } catch (const InputError& fault) {
    if (info.scanner.empty()) throw;
    info.refusal = fault.what();
    return {};
  }
}

/// Analyses the orbit, chooses the grid and plans FDK, until one of them fails.
void plan(const std::optional<OpenedScan>& scan, ScanSummary& summary) {
  ScanInfo& info = summary.scan;
  std::vector<Diagnostic>& warnings = info.warnings;
  try {
    const Orbit& orbit = summary.orbit.emplace(analyse_orbit(*info.geometry));
    warnings.insert(warnings.end(), orbit.warnings.begin(), orbit.warnings.end());
    if (orbit.refusal) throw InputError(*orbit.refusal);
    summary.grid = choose_grid(*info.geometry, info.options.grid_options());
    if (!scan) return;
    const ChosenCorrections chosen = choose_corrections(*scan, info.options);
    info.options = chosen.options;
    info.notes.insert(info.notes.end(), chosen.notes.begin(), chosen.notes.end());
    warnings.insert(warnings.end(), chosen.warnings.begin(), chosen.warnings.end());
    FdkOptions method = info.options.fdk_options();
    method.force = true;  // Doubts are listed here, and not refused.
    const FdkPlan& plan = summary.plan.emplace(Fdk(*scan, *summary.grid, method).plan());
    info.notes.insert(info.notes.end(), plan.notes.begin(), plan.notes.end());
    warnings.insert(warnings.end(), plan.warnings.begin(), plan.warnings.end());
    if (!info.options.phases) return;
    const BreathingSignal signal = find_breathing(
        *scan, job::breathing_options(info.options, info, scan->geometry.view_count()), method);
    info.settings.signal = signal.phases;
    info.notes.insert(info.notes.end(), signal.notes.begin(), signal.notes.end());
    warnings.insert(warnings.end(), signal.warnings.begin(), signal.warnings.end());
  } catch (const InputError& refusal) {
    std::erase_if(warnings, [&](const Diagnostic& d) { return d.cause == refusal.what(); });
    warnings.push_back(refusal_of(refusal.what()));
  }
}

}  // namespace

bool names_volume(const std::filesystem::path& path, const ScanOptions& options) try {
  if (options.entry || job::is_scan(path, options)) return false;
  // Loose images are slices only if they say how far apart they are. Otherwise they are views.
  const auto images = open_images(path, {.raw = options.raw_layout(), .phases = true});
  return images->files().size() == 1 || images::states_spacing(*images);
} catch (const InputError&) {
  return false;  // info() names the fault.
}

VolumeSummary volume_info(const std::filesystem::path& path, const ScanOptions& options) {
  const auto images = open_images(path, {.raw = options.raw_layout(), .phases = true});
  images::prepare_to_read(*images);
  ImageInfo all_phases = images->info();
  all_phases.phases = 1;
  VolumeSummary summary{
      images->info(), images::states_spacing(*images),
      statistics(images::with_info(images, all_phases), {}, Processor(options.processor_options())),
      images->notes()};
  if (!summary.image.origin) {
    summary.notes.emplace_back(
        "if these are the views of a scan, give its geometry with options such as "
        "--source-axis, or in a scan.toml");
  }
  return summary;
}

ScanSummary info(const ScanInput& scan, const ScanOptions& options) {
  job::check_options(options);
  ScanSummary summary;
  ScanInfo& found = summary.scan;
  const auto parts = job::parts_of(scan);
  const std::optional<OpenedScan> opened = parts.empty()
                                               ? try_to_open(scan, options, found)
                                               : try_to_open(parts[0].file, options, found);
  if (!parts.empty()) {
    found.notes.push_back(
        fmt::format("this is the first of {} parts along the axis, which fdk joins", parts.size()));
  }
  if (found.refusal) found.warnings.push_back(refusal_of(*found.refusal));
  if (found.geometry) plan(opened, summary);

  // The plan repeats the orbit's warnings.
  std::vector<Diagnostic> distinct;
  for (const Diagnostic& warning : found.warnings) {
    if (std::ranges::count(distinct, warning) == 0) distinct.push_back(warning);
  }
  found.warnings = std::move(distinct);
  return summary;
}

}  // namespace conebeam
