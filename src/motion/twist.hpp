#pragma once

#include <vector>

#include "geometry/pose_algebra.hpp"

namespace conebeam::motion {

/// A pose as six lengths in mm, so that one scale suits them all: a shift, and a rotation vector
/// multiplied by Pivot::lever.
using Twist = Eigen::Matrix<double, 6, 1>;

/// A Twist for each view, one after the other.
using Twists = Eigen::VectorXd;

/// The centre of rotation and the length scale by which twists are defined.
struct Pivot {
  Vec3 center;
  double lever;  ///< A typical distance of the object's edges from `center`, in mm.

  [[nodiscard]] Eigen::Isometry3d map_of(const Twist& twist) const {
    const Eigen::Vector3d turn = twist.tail<3>() / lever;
    return Eigen::Translation3d(to_eigen(center) + twist.head<3>()) *
           Eigen::AngleAxisd(turn.norm(), turn.normalized()) *
           Eigen::Translation3d(-to_eigen(center));
  }

  /// Converts twists to poses, relative to the reference twist `rest`.
  [[nodiscard]] std::vector<Pose> poses_of(const Twists& twists, const Twist& rest) const {
    const Eigen::Isometry3d back = map_of(rest).inverse();
    std::vector<Pose> poses(twists.size() / 6);
    for (Index view = 0; view < std::ssize(poses); ++view) {
      poses[view] = to_pose(map_of(twists.segment<6>(6 * view)) * back);
    }
    return poses;
  }
};

/// One view's Gauss-Newton normal equations for a further twist δ. The view's misfit is then
/// δᵀ curvature δ − 2 δᵀ descent, plus a constant.
struct NormalEquations {
  Eigen::Matrix<double, 6, 6> curvature;
  Twist descent;
  Twist along_rays;  ///< A unit shift along the view's central ray.
};

}  // namespace conebeam::motion
