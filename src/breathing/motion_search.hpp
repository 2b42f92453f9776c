#pragma once

#include "align/view_stack.hpp"
#include "breathing/view_fit.hpp"

namespace conebeam::breathing {

/// The motion and the residual changes over the breathing cycle, on coarse grids.
struct BreathingModel {
  MotionField motion;
  Grid grid;
  /// The correction that is added to the motion-compensated FDK at the tissue's mean place, as a
  /// Fourier series in the phase: [term][z][y][x]. The mean term removes FDK's streaks. The waves
  /// are changes that no smooth motion explains, such as in the density of a lung, and are kept
  /// only where they stand out from the noise.
  std::vector<float> corrections;

  [[nodiscard]] Index bytes() const {
    return (std::ssize(motion.coefficients) + terms * grid.voxels()) * Index{sizeof(float)};
  }
};

/// Finds the motion from coarse to fine. At each level it alternates between reconstructing the
/// reference from all views with the current motion, and registering the phases to that reference.
class MotionSearch {
 public:
  /// `geometry` is that of the small views, and `axes` are the output's. The constructor reads no
  /// pixels.
  MotionSearch(const Geometry& geometry, bool truncated, const std::array<Vec3, 3>& axes,
               std::span<const double> phases);

  /// The most memory that run() needs, including its result.
  [[nodiscard]] MemoryUse memory(const Queue& queue) const;

  /// A stand-in for the result, for planning memory. It has the result's grids and a greatest
  /// displacement of `reach`, but no corrections.
  [[nodiscard]] BreathingModel placeholder_model(Vec3 reach) const;

  [[nodiscard]] BreathingModel run(Queue& queue, const alignment::ViewStack& views,
                                   const Progress& progress) const;

 private:
  struct Level {
    CoarseProblem problem;
    int steps;
  };

  std::vector<Level> levels_;
};

}  // namespace conebeam::breathing
