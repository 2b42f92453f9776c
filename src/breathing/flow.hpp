#pragma once

#include "breathing/flow_kernels.hpp"
#include "breathing/view_fit.hpp"

namespace conebeam::breathing {

/// The lattice on which the motion of a coarse grid is given: one node every `node_step` voxels.
Grid lattice_for(const Grid& grid);

/// The heights_seen() of a coarse grid, with empty ranges beyond the radius of the field of view.
std::vector<float> field_heights(const CoarseProblem& problem);

/// Registers all phases to the reference at once, by the combined local and global optical flow of
/// Bruhn, Weickert and Schnörr (Int. J. Comput. Vis. 61, 211, 2005).
///
/// If the coefficient c of one wave of the motion is too small by δ, the same wave of a ViewFit's
/// residual is R ≈ −∇f · δ, where f is the reference. So each step minimises, for each wave of the
/// harmonic h,
///
///     Σ ⟨(R + ∇f · δ)²⟩ / contrast²  +  h² α (w |∇(c + δ)|² + |c + δ|² / L²),
///
/// where ⟨⟩ is the mean around a node. The weight w lets organs slide, and the last term lets the
/// motion decay over the length L where the views do not constrain it.
class FlowSolver {
 public:
  FlowSolver(Queue& queue, const CoarseProblem& problem);

  /// The number of floats that a FlowSolver holds in the queue's memory.
  static Index floats(const Grid& grid);

  /// Improves the motion from the fit's last comparison.
  void step(const ViewFit& fit, Deformation& motion);

 private:
  Queue& queue_;
  Grid grid_;
  Grid lattice_;
  QueueArray<float> heights_;
  QueueArray<NodeSystem> systems_;
  Memory earlier_;  ///< The coefficients before the last step, once there has been one.
};

}  // namespace conebeam::breathing
