#include "geometry/linear_algebra.hpp"

#include "geometry/eigen.hpp"

namespace conebeam {

std::array<Vec3, 3> dual_basis(Vec3 a, Vec3 b, Vec3 c) {
  const Eigen::Matrix3d inverse = matrix_of_columns({a, b, c}).inverse();
  return {to_vec3(inverse.row(0)), to_vec3(inverse.row(1)), to_vec3(inverse.row(2))};
}

Vec3 rotated(Vec3 v, Vec3 axis, double angle) {
  return to_vec3(Eigen::AngleAxisd(radians(angle), to_eigen(axis)) * to_eigen(v));
}

Vec3 rotated(Vec3 v, const Quaternion& rotation) {
  const auto [x, y, z] = rotation.vector;
  return to_vec3(Eigen::Quaterniond(rotation.real, x, y, z) * to_eigen(v));
}

Quaternion rotation_to(const std::array<Vec3, 3>& axes) {
  const Eigen::Quaterniond q(matrix_of_columns(axes));
  const double sign = q.w() < 0 ? -1 : 1;  // A quaternion and its negative are the same rotation.
  return {sign * q.w(), sign * to_vec3(q.vec())};
}

}  // namespace conebeam
