#pragma once

// What a tile needs to know of a helix: which of its slices each view sees, and how closely the
// weights must be evaluated across it. None of this depends on the instruction set.

#include <array>
#include <cstdint>

#include "device/cpu/kernels.hpp"

namespace conebeam::cpu {

class HelicalTile {
 public:
  /// `views` is one batch of a helical job.
  HelicalTile(const FdkJob& job, Range views, const Box& tile);

  [[nodiscard]] const HelicalWindow& window() const { return job_.helix->window; }
  /// `index` counts from the batch's first view.
  [[nodiscard]] const HelicalView& view(Index index) const {
    return job_.helix->views[views_.begin + index];
  }

  /// The tile's slices that may have weight in some view of the batch.
  [[nodiscard]] Range slices() const { return slices_; }

  /// A bit for each view that may give weight to one of some slices.
  [[nodiscard]] std::uint64_t views_of(Range slices) const;

  /// The number of cells of the weight lattice along x or y. The lattice's nodes are evenly spaced
  /// from the tile's first pillar to its last, and the weights are interpolated between nodes.
  [[nodiscard]] int cells(int axis) const { return cells_[axis]; }

 private:
  const FdkJob& job_;
  Range views_;
  Range slices_{};
  std::array<Range, most_batch_views> seen_{};  ///< The slices that each view sees.
  std::array<int, 2> cells_{};
};

}  // namespace conebeam::cpu
