#pragma once

#include <span>

#include "conebeam/geometry.hpp"

namespace conebeam {

/// The pose of a rigid object in one view. The object's point p is then at R p + shift, where R
/// rotates about the world's x, then y and then z axis, each by the right-hand rule.
struct Pose {
  Vec3 shift;  ///< In mm.
  Vec3 turn;   ///< The angles of R about x, y and z, in degrees.
};

/// Returns the geometry as an object in these poses sees it, so that a reconstruction shows the
/// object at rest. Throws InputError unless there is a pose for each view.
Geometry with_poses(const Geometry& geometry, std::span<const Pose> poses);

}  // namespace conebeam
