#pragma once

#include <array>
#include <vector>

#include "conebeam/orbit.hpp"

namespace conebeam {

/// A line about which sources turn.
struct RotationAxis {
  Vec3 direction;  ///< Unit length; its largest component is positive.
  Vec3 center;     ///< Where it meets the sources' plane; the origin for a parallel beam.

  /// The part of a vector that lies across the axis.
  [[nodiscard]] Vec3 across(Vec3 v) const { return v - dot(v, direction) * direction; }
};

/// The normal of the least-squares plane through some points, with its largest component positive.
/// Throws InputError if they lie on one line.
Vec3 plane_normal(std::vector<Vec3> points);

/// The least-squares circle through the sources. Throws InputError if they define none.
RotationAxis fit_axis(const Geometry& geometry);

/// The cyclic permutation of the world's axes whose last is nearest to `direction`.
std::array<Vec3, 3> axes_around(Vec3 direction);

/// The position along the axis, from the orbit's centre, of the point that projects onto `row`.
double height_at(const ProjectionMatrix& matrix, double row, const Orbit& orbit);

/// The direction on a detector in which the source moves across its middle. The ramp filter must
/// run along it.
Vec3 motion_on_detector(const View& view, Detector detector, const RotationAxis& axis);

/// The same rays, with the names of rows and columns exchanged.
Geometry transposed(const Geometry& geometry);

/// The frame of reference that rotates with the source, for one view.
class RotatingFrame {
 public:
  RotatingFrame(const View& view, const RotationAxis& axis);

  Vec3 outward;       ///< From the axis towards the source.
  Vec3 tangent;       ///< The direction in which the source moves as its angle grows.
  double radius = 0;  ///< From the axis to the source; 0 for a parallel beam.

  /// The source's angle about the axis, in degrees.
  [[nodiscard]] double angle() const;

  /// The angle in radians, seen along the axis, from the central ray to a pixel's; positive
  /// towards `tangent`.
  [[nodiscard]] double fan_angle(double column, double row) const;

  /// The signed distance in mm at which a pixel's ray passes the axis; positive towards `tangent`.
  [[nodiscard]] double miss_distance(double column, double row) const;

 private:
  View view_;
  RotationAxis axis_;
};

}  // namespace conebeam
