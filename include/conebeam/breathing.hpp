#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"

// Reconstructs a volume for each phase of the breathing cycle (4D CBCT). docs/breathing.md has the
// method and its limits.

namespace conebeam {

inline constexpr Index max_phases = 100;

struct BreathingOptions {
  Index phases = 10;  ///< Volume k shows the phase k / phases.
  /// Each view's phase, from 0 to 1. If it is empty, the phases are found from the views, with 0 at
  /// the end of exhalation.
  std::vector<double> signal{};
  /// Views per second. It lets the notes give the length of a breath in seconds.
  std::optional<double> frame_rate{};
  /// The direction of the patient's head. It is used only if the views do not show which end of a
  /// breath is the exhalation.
  std::optional<Vec3> headward{};
};

/// Where in its breathing cycle each view was taken.
struct BreathingSignal {
  std::vector<double> phases;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;  ///< Such as too few breaths for the phases that are wanted.
};

/// Finds the breathing signal in the views, or checks the signal that is given. Throws InputError
/// if the views show no breathing, or if the given signal does not have a phase for each view.
BreathingSignal find_breathing(const Scan& scan, const BreathingOptions& breathing = {},
                               const FdkOptions& options = {});

/// Volumes of successive phases on one grid, in 1/mm.
struct PhaseVolumes {
  Grid grid;
  Index phases = 0;
  std::vector<float> voxels;  ///< [phase][z][y][x].

  [[nodiscard]] std::span<float> phase(Index k) {
    return std::span(voxels).subspan(k * grid.voxels(), grid.voxels());
  }
  [[nodiscard]] std::span<const float> phase(Index k) const {
    return std::span(voxels).subspan(k * grid.voxels(), grid.voxels());
  }
};

/// A motion-compensated FDK, which makes every phase from all of the views.
class BreathingFdk {
 public:
  /// Reads the scan once, to find the breathing signal and the motion. This step is the first half
  /// of the progress that `options.progress` reports. The grid's slices must be perpendicular to
  /// the rotation axis. Throws InputError as Fdk and find_breathing() do, and also for a helical or
  /// laminographic scan.
  BreathingFdk(const Scan& scan, const Grid& grid, const BreathingOptions& breathing,
               const FdkOptions& options = {});
  BreathingFdk(BreathingFdk&&) noexcept;
  BreathingFdk& operator=(BreathingFdk&&) noexcept;
  ~BreathingFdk();

  /// The plan's notes and warnings include those about the signal and the motion.
  [[nodiscard]] const FdkPlan& plan() const;

  /// Each view's phase, as it was given or found.
  [[nodiscard]] const std::vector<double>& signal() const;

  /// Reconstructs the phases, and writes the slices of phase k to the sink `phases[k]`.
  Report run(std::span<VolumeSink* const> phases) const;  // NOLINT(modernize-use-nodiscard)

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Reconstructs the phases into memory.
PhaseVolumes breathing_fdk(const Scan& scan, const Grid& grid, const BreathingOptions& breathing,
                           const FdkOptions& options = {});

}  // namespace conebeam
