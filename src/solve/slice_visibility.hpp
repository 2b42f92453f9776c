#pragma once

#include <span>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam {

/// Which views see which slices of a grid. Each view of a helix sees only a few slices, so the
/// projectors' work and traffic grow with a scan's length, and not with its square.
///
/// Every result is conservative: it may hold too much, but never too little. For views that travel
/// steadily, the excess is small.
class SliceVisibility {
 public:
  SliceVisibility(const Grid& grid, Detector detector, std::span<const View> views);

  /// Both functions take constant time, and may return an empty range.
  [[nodiscard]] Range slices_seen_by(Range views) const;
  [[nodiscard]] Range views_that_see(Range slices) const;

  /// A run of views, and the slices that they see.
  struct VisibleRun {
    Range views;
    Range slices;
  };

  /// Cuts a tile into runs that together hold all voxels that its rays meet. A circular scan has
  /// one.
  [[nodiscard]] std::vector<VisibleRun> visible_runs(Range views, Range slices) const;

 private:
  std::vector<Range> of_view_;
  Index widest_ = 0;
  std::vector<Range> up_to_view_;  ///< The slices that this view and all before it see.
  std::vector<Range> from_view_;
  std::vector<Range> up_to_slice_;  ///< The views that see this slice or any before it.
  std::vector<Range> from_slice_;
};

}  // namespace conebeam
