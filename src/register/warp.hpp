#pragma once

#include "conebeam/registration.hpp"
#include "device/queue.hpp"

namespace conebeam {

/// The transform's lattice, or a grid of size 0 if it has no spline. Throws InputError if the
/// number of coefficients does not match the lattice.
Grid checked_lattice(const Transform& transform);

/// The number of slices of a grid whose displacements are held at once.
Index slab_slices(const Grid& grid);

/// A transform in a queue's memory.
class Displacements {
 public:
  Displacements(Queue& queue, const Transform& transform);

  /// Writes the displacement field on some slices of a grid to the queue's memory, as
  /// [component][z][y][x].
  void fill(const Grid& grid, Range slices, float* field) const;

  /// Like fill(), but for the inverse transform, on a grid in the moving volume. The transform must
  /// not fold.
  void fill_inverse(const Grid& grid, Range slices, float* field) const;

  /// Writes the Jacobian determinant on some slices of a grid to the queue's memory.
  void fill_jacobian(const Grid& grid, Range slices, float* determinants) const;

  /// The least and the greatest Jacobian determinant over a grid. It allocates one slab.
  [[nodiscard]] Moments jacobian_range(const Grid& grid) const;

 private:
  Queue& queue_;
  Affine affine_;
  Grid lattice_;
  Memory coefficients_;
};

}  // namespace conebeam
