#pragma once

// Conversions between a Pose and Eigen's rigid transform, translation · Rz · Ry · Rx.

#include "conebeam/pose.hpp"
#include "geometry/eigen.hpp"

namespace conebeam {

Eigen::Isometry3d to_eigen(const Pose& pose);
Pose to_pose(const Eigen::Isometry3d& map);

}  // namespace conebeam
