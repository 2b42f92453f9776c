#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/registration.hpp"
#include "geometry/moved_view.hpp"
#include "geometry/pose_algebra.hpp"

namespace conebeam {

Eigen::Isometry3d to_eigen(const Pose& pose) {
  const auto about = [&](int a) {
    return Eigen::AngleAxisd(radians(pose.turn[a]), Eigen::Vector3d::Unit(a));
  };
  return Eigen::Translation3d(to_eigen(pose.shift)) * about(2) * about(1) * about(0);
}

Pose to_pose(const Eigen::Isometry3d& map) {
  const Eigen::Matrix3d r = map.linear();
  return {
      to_vec3(map.translation()),
      {degrees(std::atan2(r(2, 1), r(2, 2))), degrees(std::asin(std::clamp(-r(2, 0), -1.0, 1.0))),
       degrees(std::atan2(r(1, 0), r(0, 0)))}};
}

std::optional<RigidMotion> rigid_motion(const Transform& transform) {
  Eigen::Isometry3d map = Eigen::Isometry3d::Identity();
  for (int i = 0; i < 3; ++i) map.linear().row(i) = to_eigen(transform.affine.rows[i].gradient);
  if (!transform.coefficients.empty() || !map.linear().isUnitary(1e-5) ||
      map.linear().determinant() < 0) {
    return {};
  }
  const Vec3 center = transform.fixed ? transform.fixed->center : Vec3{};
  map.translation() = to_eigen(transform.affine(center) - center);
  return RigidMotion{center, to_pose(map)};
}

Geometry with_poses(const Geometry& geometry, std::span<const Pose> poses) {
  if (std::ssize(poses) != geometry.view_count()) {
    throw InputError(fmt::format("there are {} poses, but the scan has {} views", poses.size(),
                                 geometry.view_count()));
  }
  std::vector<View> views = geometry.views();
  for (std::size_t k = 0; k < views.size(); ++k) {
    const Eigen::Isometry3d back = to_eigen(poses[k]).inverse();
    const auto point = [&](Vec3 p) { return to_vec3(back * to_eigen(p)); };
    const auto vector = [&](Vec3 v) { return to_vec3(back.linear() * to_eigen(v)); };
    views[k] = moved_view(views[k], point, vector);
  }
  return {geometry.detector(), std::move(views)};
}

}  // namespace conebeam
