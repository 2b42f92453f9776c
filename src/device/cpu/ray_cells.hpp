#pragma once

#include <span>
#include <vector>

#include "device/cpu/planar_kernels.hpp"
#include "device/ray_pass.hpp"

namespace conebeam::cpu {

/// The 2D rays of some passes of a PlanarProjection, each with a cell for a block of slices. On the
/// way between cells and pixels, this class interpolates between rows and slices and applies the
/// rays' lengths.
class RayCells {
 public:
  /// No pass may be wider than `columns`, and no cell wider than `widest`.
  RayCells(const PlanarKernels& kernels, const PlanarProjection& planar, Index most_passes,
           Index columns, Index widest);

  /// An upper bound on the bytes that a RayCells allocates.
  static Index bytes(Index passes, Index columns, Index widest);

  /// Sets up the rays of these passes, which must all step along one axis.
  void trace(std::span<const RayPass> passes);

  /// Both start a block of slices. clear() zeroes the cells, and load() fills them from the pixels.
  void clear(Range slices);
  void load(Range slices, const float* views);

  /// The transpose of load(), which adds to the pixels.
  void add_to(float* views) const;

  /// A group holds some rays from each of a few passes. Each ray is in exactly one group.
  [[nodiscard]] Index groups() const { return std::ssize(groups_); }
  [[nodiscard]] std::span<const PlanarRays> group(Index index) const {
    return std::span(runs_).subspan(groups_[index].begin, groups_[index].size());
  }

 private:
  /// A pass's rays are numbered in the order of their positions, which may be the reverse of the
  /// columns' order.
  struct TracedPass {
    Index view;
    Range planes;
    Range columns;
    bool reversed;
  };

  void start(Range slices);

  /// Calls visit(first pixel of a row, slice within the block, weight) for each row and slice whose
  /// interpolation weight is not 0.
  template <class Visit>
  void for_each_tent(const TracedPass& pass, const Visit& visit) const;

  /// Returns the cell of one column of a pass, and the stride in floats to the next column's cell.
  [[nodiscard]] std::pair<float*, Index> cells_from(Index pass, Index column) const;
  [[nodiscard]] const float* lengths_from(Index pass, Index column) const;

  const PlanarKernels& kernels_;
  const PlanarProjection& planar_;
  Index columns_;
  std::vector<TracedPass> passes_;
  std::vector<float> places_;   ///< [pass][ray]
  std::vector<float> slopes_;   ///< [pass][ray]
  std::vector<float> lengths_;  ///< [pass][column]: each ray's length from one plane to the next.
  Buffer cells_;                ///< [pass][ray][slice]
  Range slices_;
  Index width_ = 0;
  std::vector<PlanarRays> runs_;
  std::vector<Range> groups_;  ///< Each group is a range of `runs_`.
};

}  // namespace conebeam::cpu
