// `conebeam rtkfdk`: RTK's command line over our reconstruction.

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/fdk.hpp"
#include "conebeam/images.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "outputs.hpp"
#include "rtkfdk/files.hpp"
#include "rtkfdk/flags.hpp"
#include "rtkfdk/projections.hpp"
#include "rtkfdk/volume.hpp"

namespace conebeam::cli::rtkfdk {
namespace {

FdkOptions method_of(const Flags& flags) {
  FdkOptions method;
  if (flags.hann > 0) {
    method.filter = Filter::hann;
    method.cutoff = std::min(flags.hann, 1.0);
  }
  method.corrections.beam_hardening = flags.wpc;
  method.corrections.mirror_pad = flags.pad;
  if (!flags.hardware.empty()) method.device = flags.hardware;
  return method;
}

/// Our weights follow from the geometry, so a flag that asks for others cannot be honoured.
void check_weights(const Flags& flags, const Orbit& orbit, bool parallel, Warnings& warnings) {
  if (flags.nodisplaced && orbit.coverage == Coverage::offset) {
    throw InputError(
        "--nodisplaced cannot be honoured: the detector is displaced, and is always weighted so");
  }
  const double gap = 360 - orbit.span;
  const bool is_short = orbit.coverage == Coverage::partial || orbit.coverage == Coverage::limited;
  if (parallel || is_short == (gap >= flags.short_gap.value_or(20))) return;
  const std::string difference = fmt::format(
      "with its gap of {:.3g} degrees this is weighted as a {}, which it would not be in RTK", gap,
      is_short ? "short scan" : "whole turn");
  if (flags.short_gap) throw InputError("--short cannot be honoured: " + difference);
  warnings.add({{difference, "expect small differences from RTK's volume"}});
}

void check_output(const Flags& flags, std::vector<std::filesystem::path> inputs) {
  inputs.emplace_back(flags.geometry);
  ScanOptions outputs;
  outputs.output = flags.output;
  check_outputs(outputs, inputs);
}

}  // namespace

void run(const Flags& flags) {
  check(flags);
  const Grid grid = grid_of(flags);
  Warnings warnings;
  const auto images = open_image_files(find_projections(flags, warnings));
  check_output(flags, images->all_files());
  const Scan scan = open_scan(flags, images);
  const Orbit orbit = analyse_orbit(scan.geometry);
  if (orbit.refusal) throw InputError(*orbit.refusal);
  check_weights(flags, orbit, scan.geometry.parallel(), warnings);

  defer_interrupts();
  const auto file = create_volume(flags.output, grid, {.cancelled = interrupted});
  Reslicer reslicer(grid, orbit.axis);
  ProgressBar bar(flags.verbose);
  FdkOptions method = method_of(flags);
  method.progress = [&bar](double fraction) {
    bar.draw(fraction);
    return !interrupted();
  };
  const Fdk fdk(scan, reslicer.working_grid(), method);
  warnings.add(fdk.plan().warnings);
  if (flags.verbose) {
    print_line(
        fmt::format("from {} views: {}", scan.geometry.view_count(), to_string(orbit.coverage)));
    for (const std::string& note : fdk.plan().notes) print_line("note: " + note);
  }
  const Report report = fdk.run(reslicer);
  reslicer.pour(*file);
  file->commit();
  bar.erase();
  warnings.add(report.warnings);
  if (flags.verbose) {
    print_line(fmt::format("wrote {}: {}, on {}", flags.output, summary(grid),
                           fmt::join(fdk.plan().devices, ", ")));
  }
}

}  // namespace conebeam::cli::rtkfdk
