#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "conebeam/grid.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam {

/// The part of space that a scan on a flat orbit determines. A point is inside if measured rays
/// cross it from 180° of directions, apart from gaps of up to `widest_gap` (after Orlov, Sov. Phys.
/// Crystallogr. 20, 511, 1976). It need not be seen in every view.
///
/// Asking every view about every voxel would cost as much as the reconstruction. So the boundary is
/// found on a coarse polar lattice about the axis, and interpolated.
class FieldOfView {
 public:
  /// An interval along the axis, in mm from the field's center.
  struct Heights {
    double bottom;
    double top;
  };
  /// Gives the field's extent above and below `foot`, a point level with the field's center. It is
  /// called from many threads.
  using HeightsAt = std::function<Heights(Vec3 foot)>;

  FieldOfView(const Geometry& geometry, const Orbit& orbit);

  /// Builds the field from the caller's own rule, as a helix needs.
  FieldOfView(const Orbit& orbit, const HeightsAt& heights_at_foot);

  [[nodiscard]] bool contains(Vec3 point) const;

  /// Whether the field contains every voxel of a grid.
  [[nodiscard]] bool contains(const Grid& grid) const;

  /// Whether the field contains any voxel of a grid.
  [[nodiscard]] bool meets(const Grid& grid) const;

  /// For each row of slice z, the voxels that lie inside.
  [[nodiscard]] std::vector<Range> runs(const Grid& grid, Index z) const;

  /// Two linear forms that map a point in mm to coordinates across the axis. They are scaled so
  /// that the whole field lies within the unit circle.
  [[nodiscard]] std::array<LinearForm, 2> enclosing_cylinder() const;

 private:
  static constexpr int spokes = 32;
  static constexpr int steps = 20;

  /// The boundary in one half-plane through the axis.
  struct Spoke {
    double radius;
    /// Entry k is at radius · sin(90° k / steps), so the samples are densest at the field's rim.
    std::array<Heights, steps + 1> heights;
  };

  /// A vector's components across the axis and, as z, along it.
  [[nodiscard]] Vec3 in_frame(Vec3 vector) const;
  [[nodiscard]] bool contains_in_frame(Vec3 point) const;

  Vec3 center_;
  std::array<Vec3, 3> frame_;
  std::array<Spoke, spokes> spokes_{};

  // A cylinder inside the field and one around it decide most points without interpolation.
  double inner_radius_;
  Heights inner_heights_;
  double outer_radius_ = 0;
  Heights outer_heights_;
};

}  // namespace conebeam
