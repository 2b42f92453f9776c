#pragma once

#include <span>

#include "device/scratch.hpp"
#include "geometry/facets.hpp"
#include "run/cluster/ring.hpp"
#include "run/executor.hpp"

namespace conebeam {

enum class Direction { forward, adjoint };

/// The system matrix A for some views and a grid. The executor applies it in tiles, each a slab of
/// slices with a batch of views.
struct System {
  const Queues& queues;
  const Grid& grid;
  Detector detector;
  std::span<const View> views;
  Place volume_place;  ///< Where the arrays of forward() and adjoint() will be.
  Place views_place;
  Progress progress;            ///< Called with the fraction of a projection that is done.
  std::array<Plan, 2> plans{};  ///< One for each Direction. They also suit a subset of the views.
  Precision precision = Precision::fast;

  /// The number of volumes that A is applied to at once. Each array holds them one after the other.
  /// More than one needs stacks_as_slices().
  Index members = 1;

  /// If this is set, the arrays may be in these scratch files, with only their tiles in memory.
  const Scratch* scratch = nullptr;

  /// Whether the adjoint reads from the scratch files only the detector rows that see a slab. The
  /// system must then not be supersampled(), because the finer rays are laid out on the whole
  /// detector.
  bool reads_bands = false;

  /// If this is set, each MPI rank computes a share of the views or slices, and all then get the
  /// whole.
  const cluster::Ring* ring = nullptr;

  /// A copy of the system for a subset of the views keeps this arc, and so has the same rows of A.
  double facet_arc = facet_arc_for(detector, views);

  [[nodiscard]] Size3 view_box() const {
    return {detector.columns, detector.rows, std::ssize(views)};
  }

  /// Whether CGLS scales its steps by the sums of A's columns, which keeps stripes out of a volume.
  bool preconditioned = false;

  /// Whether the voxels are so fine that some pixels take several rays.
  [[nodiscard]] bool supersampled() const;

  /// The least memory, on the host and on each card, in which both A and Aᵀ can be applied.
  [[nodiscard]] MemoryUse least_memory() const;

  /// Plans one direction, which must be done before it is applied. `resident` is the memory that
  /// the caller will hold meanwhile. Throws InputError if a budget is too small.
  void plan(Direction direction, const Budgets& budgets, MemoryUse resident = {});

  /// y = A x
  void forward(const float* x, float* y) const;

  /// x = Aᵀ y
  void adjoint(const float* y, float* x) const;
};

/// Whether the problem is 2D, so that the members of a batch can be treated as a stack of slices.
bool stacks_as_slices(const Geometry& geometry, const Grid& grid);

}  // namespace conebeam
