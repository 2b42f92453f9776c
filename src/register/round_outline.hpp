#pragma once

#include <optional>
#include <span>

#include "conebeam/grid.hpp"
#include "register/scanned_field_kernels.hpp"

namespace conebeam {

/// A circle on which the outline of a set of voxels lies, as they are seen along one axis of their
/// grid. Its coordinates are in mm from the first voxel, along the next two axes in turn.
struct RoundOutline {
  int axis = 2;
  double center[2]{};
  double radius = 0;
  /// Whether the outline follows only some arcs of the circle, and leaves it at corners. That
  /// happens where a body is narrower than the field, and its air is equal to the fill.
  bool is_partial = false;
  /// Whether many slices share the outline, as in a cylinder but not a ball.
  bool has_wall = false;

  /// Whether the circle is centred on the grid's middle.
  [[nodiscard]] bool is_centred(const Grid& grid) const;

  /// Whether the outline is that of a centred cylinder that reaches the grid's faces, as a
  /// scanner's field does.
  [[nodiscard]] bool fills(const Grid& grid) const;

  /// The solid of revolution that holds the voxels. It narrows towards its ends as the voxels do.
  [[nodiscard]] std::vector<kernels::RowSpan> solid(const Grid& grid,
                                                    std::span<const kernels::RowSpan> rows) const;
};

/// Finds the circle, if the voxels have been cut by one. An outline that only touches a circle, as
/// an ellipse does, is not round.
std::optional<RoundOutline> find_round_outline(const Grid& grid,
                                               std::span<const kernels::RowSpan> rows);

}  // namespace conebeam
