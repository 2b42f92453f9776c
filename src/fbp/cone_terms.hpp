#pragma once

#include <span>
#include <vector>

#include "conebeam/grid.hpp"
#include "conebeam/orbit.hpp"
#include "device/queue.hpp"
#include "geometry/footprint.hpp"

namespace conebeam {

/// The terms that FDK lacks away from the plane of a circular orbit. Let σ(z) be the mean, over the
/// views, of the integral ∫ p cos θ du along the row that crosses the axis at height z. Here u is
/// measured at the axis, θ is a ray's angle from the central ray, and R is the orbit's radius. The
/// terms are
///
///     −1/2π · z/R² · σ′(z)   and   −1/2π · (1 + z²/R²) · (1 − R / √(R² + z²)) · σ″(z).
///
/// The first is Hu's (Scanning 18, 572, 1996). It adds the planes that the circle measures but that
/// FDK leaves out. The second is the estimate by Zhu, Starman and Fahrig (Int. J. Biomed. Imaging,
/// 242841, 2008) of the planes that miss the circle, and its last bracket is their share of all
/// directions. Both are evaluated on the axis, and applied to all voxels at that height.
class ConeTerms {
 public:
  /// The integral along one row of one view, and the height at which that row crosses the axis.
  struct RowIntegral {
    double height;
    double value;  ///< NaN if the row has no good pixel.
  };

  /// Creates terms of zero for some slices of a grid. Rows lie `row_step` mm apart on the axis.
  ConeTerms(const Orbit& orbit, double row_step, const Grid& grid, Range slices);

  /// The range of row heights on which the terms depend.
  [[nodiscard]] ValueRange heights_needed() const;

  [[nodiscard]] Index bytes() const { return std::ssize(table_) * Index{sizeof(float)}; }

  /// Adds one view's contribution. `rows` is sorted by height, and holds the view's part of σ.
  void add_view(std::span<const RowIntegral> rows);

  /// Adds the terms to slice z, on the host.
  void apply(Index z, std::span<float> slice) const;

  /// Adds the terms to some slices of a whole volume in a queue's memory, and waits for the queue.
  void apply(Range slices, float* volume, Queue& queue) const;

 private:
  [[nodiscard]] double height_of(Index entry) const { return double(first_ + entry) * step_; }

  /// The half-width in mm of the window over which the derivatives at a height are fitted.
  [[nodiscard]] double reach_at(double height) const;

  double source_axis_;
  double field_radius_;
  double step_;
  Size3 size_;
  Index first_ = 0;   ///< The height of the table's first entry, in steps above the orbit's plane.
  LinearForm place_;  ///< Maps a voxel's indices to its position in the table.
  std::vector<float> table_;
};

}  // namespace conebeam
