#pragma once

#include "conebeam/registration.hpp"
#include "device/queue.hpp"

namespace conebeam {

/// The slices of a grid whose displacements are held at once.
Index slab_slices(const Grid& grid);

/// A transform in a queue's memory.
class Displacements {
 public:
  Displacements(Queue& queue, const Transform& transform);

  /// Writes its field on some slices of a grid to the queue's memory, as [component][z][y][x].
  void fill(const Grid& grid, Range slices, float* field) const;

 private:
  Queue& queue_;
  Affine affine_;
  Grid lattice_;
  Memory coefficients_;
};

}  // namespace conebeam
