#pragma once

#include "align/reprojection.hpp"
#include "align/view_stack.hpp"
#include "breathing/deformation.hpp"
#include "breathing/partial_fdk.hpp"
#include "device/space.hpp"

namespace conebeam::breathing {

/// A coarse grid around the whole body, and the FDK onto it from views of one size.
struct CoarseProblem {
  /// The grid gets the `axes` of the output, of which the last must be the rotation axis.
  CoarseProblem(const Geometry& views, bool truncated, const std::array<Vec3, 3>& axes,
                std::span<const double> phases);

  Geometry geometry;
  alignment::ReprojectionPadding surroundings;
  Grid grid;
  SortedProblem sorted;
};

/// Compares a moving volume with the views, on one device.
///
/// The reference f is warped to the phase of each bin b, projected, and subtracted from that bin's
/// views. The FDK of this residual is McKinnon and Bates's correction (IEEE Trans. Biomed. Eng. 28,
/// 123, 1981). It is warped back to the reference as ρ_b, and the bins are gathered into a Fourier
/// series:
///
///     R₀ = Σ ρ_b,   R₂ₕ₋₁ = 2 Σ ρ_b cos 2πhφ_b,   R₂ₕ = 2 Σ ρ_b sin 2πhφ_b.
///
/// R₀ is the correction to the reference. The other terms are the changes that the motion leaves
/// unexplained, and their streaks fade as the motion improves.
class ViewFit {
 public:
  /// The reference starts as `start`, which may be on any grid, or at zero if `start` is empty. The
  /// problem must outlive this object.
  ViewFit(Queue& queue, const CoarseProblem& problem, const alignment::ViewStack& views,
          const Volume& start);

  static MemoryUse memory(const Queue& queue, const CoarseProblem& problem);

  /// Computes the terms R of the residual.
  void compare(Deformation& motion);

  /// Adds R₀ to the reference.
  void update_reference();

  /// Fades the faint patterns in the reference. Each direction is seen at only one phase, so
  /// streaks in the reference could otherwise explain the views in place of the motion.
  void fade_streaks();

  /// Σ f² / Σ f, which is near the value of soft tissue however much air there is. It is 0 if the
  /// reference is empty.
  [[nodiscard]] double contrast() const;

  /// Replaces R₀ by the negative of the error of a motion-compensated FDK: the streaks that moving
  /// tissue casts through still tissue, and the reverse. It finds those streaks by simulating a
  /// scan of the reference, once moving and once still.
  void predict_artefacts(Deformation& motion);

  [[nodiscard]] const float* reference() const { return reference_.get(); }
  [[nodiscard]] Volume read_reference() const;
  [[nodiscard]] float* residuals() const { return residuals_.get(); }  ///< [term][z][y][x].

 private:
  /// Writes to `partial_` the FDK of a bin's measured views minus the projections of a volume. A
  /// null `measured` stands for zeros.
  void reconstruct_residual(const PhaseBin& bin, const float* measured, const float* volume);
  [[nodiscard]] const float* reference_at(double phase, Deformation& motion);

  Queue& queue_;
  const CoarseProblem& problem_;
  const Grid& grid_ = problem_.grid;
  Space space_;
  std::vector<View> views_;  ///< This and the next two are in the order of the bins.
  Memory measured_;
  Memory tables_;
  Memory projected_;
  Memory padded_;
  Memory reference_;
  Memory partial_;
  Memory residuals_;
  Timeline timeline_;
  Capacity capacity_;
  PartialFdk fdk_;
};

}  // namespace conebeam::breathing
