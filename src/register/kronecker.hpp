#pragma once

#include <array>
#include <vector>

#include "device/queue.hpp"

namespace conebeam {

/// A sparse matrix in which each row has a few consecutive nonzero entries.
struct BandedMatrix {
  struct Row {
    Index first = 0;
    std::vector<float> weights;
  };

  Index columns = 0;
  std::vector<Row> rows;

  [[nodiscard]] BandedMatrix transposed() const;
};

/// The matrix that evaluates a cubic B-spline from its control points, at the positions first + k ·
/// step in control-point indices.
BandedMatrix spline_basis(Index control_points, Index samples, double first, double step);

/// The matrix that maps control points to those of the same spline on a lattice that is twice as
/// fine.
BandedMatrix subdivision(Index control_points);

/// Multiplies each of a field's three components by Az ⊗ Ay ⊗ Ax, one banded matrix at a time. A
/// B-spline on a regular grid of samples then costs about four products a sample instead of 64, and
/// its transpose needs no atomic additions.
class KroneckerProduct {
 public:
  KroneckerProduct(Queue& queue, const std::array<BandedMatrix, 3>& matrices);

  /// The number of floats that a product holds, if it maps fields of the size `from` to the size
  /// `to`.
  static Index floats(Size3 from, Size3 to);

  void apply(const float* in, float* out) const;

 private:
  Queue& queue_;
  Size3 from_{};
  Size3 to_{};
  std::array<Memory, 3> tables_;
  std::array<int, 3> pitches_{};
  /// The order of the axes. The larger field is multiplied along z, where memory is read in long
  /// runs.
  std::array<int, 3> order_;
  std::array<Memory, 2> between_;
};

}  // namespace conebeam
