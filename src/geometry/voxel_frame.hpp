#pragma once

#include <array>

#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam {

/// Measures lengths in a grid's voxels, and positions from its centre.
class VoxelFrame {
 public:
  explicit VoxelFrame(const Grid& grid);

  [[nodiscard]] Vec3 step(Vec3 v) const {
    return {dot(dual_[0], v), dot(dual_[1], v), dot(dual_[2], v)};
  }
  [[nodiscard]] Vec3 point(Vec3 p) const { return step(p - center_); }

  /// A view's source and detector plane in this frame. Any curvature is dropped, because a cylinder
  /// does not stay circular if the voxels are not cubes.
  [[nodiscard]] View plane(const View& view) const {
    return {.source = view.parallel ? step(view.source) : point(view.source),
            .parallel = view.parallel,
            .first_pixel = point(view.first_pixel),
            .column_step = step(view.column_step),
            .row_step = step(view.row_step)};
  }

  /// A pixel's true position and ray direction, on a flat or a curved detector.
  [[nodiscard]] std::array<Vec3, 2> pixel_and_ray(const View& view, double column,
                                                  double row) const {
    const Vec3 place = view.position(column, row);
    return {point(place), step(view.parallel ? -view.source : place - view.source)};
  }

 private:
  Vec3 center_;
  std::array<Vec3, 3> dual_;
};

}  // namespace conebeam
