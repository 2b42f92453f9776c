#pragma once

// Conversions between the public vector type and Eigen's. Eigen is slow to compile, so code that
// needs only one of the operations in linear_algebra.hpp should include that header instead.

#include <Eigen/Geometry>
#include <array>

#include "conebeam/types.hpp"

namespace conebeam {

inline Eigen::Vector3d to_eigen(Vec3 v) { return {v.x, v.y, v.z}; }

inline Vec3 to_vec3(const Eigen::Vector3d& v) { return {v.x(), v.y(), v.z()}; }

inline Eigen::Matrix3d matrix_of_columns(const std::array<Vec3, 3>& columns) {
  Eigen::Matrix3d matrix;
  for (int j = 0; j < 3; ++j) matrix.col(j) = to_eigen(columns[j]);
  return matrix;
}

}  // namespace conebeam
