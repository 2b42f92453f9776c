// `conebeam rtkfdk`: RTK's command line over our reconstruction.

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/fdk.hpp"
#include "conebeam/images.hpp"
#include "conebeam/tools.hpp"
#include "console.hpp"
#include "rtkfdk/files.hpp"
#include "rtkfdk/flags.hpp"
#include "rtkfdk/projections.hpp"
#include "rtkfdk/volume.hpp"

namespace conebeam::cli::rtkfdk {
namespace {

FdkOptions method_of(const Flags& flags) {
  FdkOptions method{.force = flags.force};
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
void check_weights(const Flags& flags, const Orbit& orbit, bool parallel,
                   std::vector<Diagnostic>& warnings) {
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
  warnings.push_back({difference, "expect small differences from RTK's volume"});
}

}  // namespace

void run(const Flags& flags) {
  check(flags);
  const Grid grid = grid_of(flags);
  std::vector<Diagnostic> warnings;
  const auto images = open_image_files(find_projections(flags, warnings));
  std::vector<std::filesystem::path> inputs = images->all_files();
  inputs.emplace_back(flags.geometry);
  check_output(flags.output, inputs);
  const Scan scan = open_scan(flags, images);
  if (const Orbit orbit = analyse_orbit(scan.geometry); !orbit.refusal) {
    check_weights(flags, orbit, scan.geometry.parallel(), warnings);
  }

  // As in RTK, a job is silent unless it is told to be verbose.
  Console console({.quiet = !flags.verbose, .verbose = flags.verbose});
  const FdkPlan plan = conebeam::run(
      RtkFdkJob{scan, grid, method_of(flags), flags.output, warnings, flags.nolineint},
      console.hooks());
  console.say(fmt::format("wrote {}: {}, on {}", flags.output, summary(grid),
                          fmt::join(plan.devices, ", ")));
}

}  // namespace conebeam::cli::rtkfdk
