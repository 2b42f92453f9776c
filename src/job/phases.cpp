#include "job/phases.hpp"

#include <fmt/format.h>

#include "io/scanners/signal_table.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"

namespace conebeam::job {
namespace {

/// Reads each view's phase. The table has a line for each stored view or, as --save-settings writes
/// it, for each view that is used.
std::vector<double> read_signal(const std::filesystem::path& file, const ScanInfo& scan,
                                Index views) {
  std::vector<double> phases = scanners::parse_signal(read_text(file), scan.files);
  const Index count = std::ssize(phases);
  if (count == views) return phases;
  const Index every = scan.options.every.value_or(1);
  const Index stored = every > 1 ? scan.views.value_or(views) : views;
  if (count != stored) {
    throw InputError(fmt::format("has {} phases, but the scan has {} views", count, stored));
  }
  for (Index k = 0; k < views; ++k) phases[k] = phases[k * every];
  phases.resize(views);
  return phases;
}

}  // namespace

std::optional<std::filesystem::path> signal_file(const ScanOptions& options) {
  if (!options.phases || !options.signal || is_word_auto(*options.signal)) return {};
  return options.signal;
}

BreathingOptions breathing_options(const ScanOptions& options, const ScanInfo& scan, Index views) {
  BreathingOptions breathing{.phases = options.phases.value_or(1),
                             .frame_rate = options.frame_rate};
  if (const auto file = signal_file(options)) {
    breathing.signal =
        concerning("--signal " + file->string(), [&] { return read_signal(*file, scan, views); });
  }
  // DICOM's z runs towards the head.
  if (scan.options.patient_position) breathing.headward = Vec3{0, 0, 1};
  return breathing;
}

PhaseFinishing::PhaseFinishing(VolumeSink& stack, const ScanOptions& options,
                               const Geometry& geometry, const Grid& grid, Range slices) {
  for (Index k = 0; k < options.phases.value_or(1); ++k) {
    OffsetSink& place = offset_sinks_.emplace_back(stack, k * grid.size[2]);
    sinks_.push_back(&finishing_.emplace_back(place, options, geometry, grid, slices));
  }
}

}  // namespace conebeam::job
