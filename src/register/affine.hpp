#pragma once

// Registration composes and inverts affine maps with Eigen. These functions make such maps from
// grids, and convert them for the public API and for kernels.

#include "conebeam/registration.hpp"
#include "geometry/eigen.hpp"
#include "register/warp_kernels.hpp"

namespace conebeam {

inline Eigen::Affine3d to_eigen(const Affine& affine) {
  Eigen::Affine3d map = Eigen::Affine3d::Identity();
  for (int i = 0; i < 3; ++i) {
    map.linear().row(i) = to_eigen(affine.rows[i].gradient);
    map.translation()[i] = affine.rows[i].offset;
  }
  return map;
}

inline Affine to_affine(const Eigen::Affine3d& map) {
  Affine affine;
  for (int i = 0; i < 3; ++i) affine.rows[i] = {to_vec3(map.linear().row(i)), map.translation()[i]};
  return affine;
}

inline Eigen::Affine3d translation_by(Vec3 shift) {
  return Eigen::Affine3d(Eigen::Translation3d(to_eigen(shift)));
}

/// The map from a grid's voxel indices to mm.
inline Eigen::Affine3d to_world(const Grid& grid) {
  Eigen::Affine3d map = translation_by(grid.origin());
  map.linear() = matrix_of_columns(grid.axes) * to_eigen(grid.voxel).asDiagonal();
  return map;
}

/// The map from mm to a grid's voxel indices.
inline Eigen::Affine3d to_index(const Grid& grid) { return to_world(grid).inverse(); }

inline kernels::AffineMap in_float(const Eigen::Affine3d& affine) {
  kernels::AffineMap map{};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 4; ++j) map.rows[i][j] = float(affine(i, j));
  }
  return map;
}

inline kernels::Image image_of(const float* values, const Grid& grid) {
  return {values, {int(grid.size[0]), int(grid.size[1]), int(grid.size[2])}};
}

/// A volume in a queue's memory.
struct DeviceVolume {
  Grid grid;
  const float* voxels = nullptr;

  [[nodiscard]] kernels::Image image() const { return image_of(voxels, grid); }
};

}  // namespace conebeam
