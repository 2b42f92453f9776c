#pragma once

// The algebra of affine maps, and their form on devices.

#include "conebeam/registration.hpp"
#include "geometry/footprint.hpp"
#include "register/warp_kernels.hpp"

namespace conebeam {

/// First b, and then a.
constexpr Affine operator*(const Affine& a, const Affine& b) {
  Affine product;
  for (int i = 0; i < 3; ++i) {
    const auto& [g, offset] = a.rows[i];
    product.rows[i] = g.x * b.rows[0] + g.y * b.rows[1] + g.z * b.rows[2] + LinearForm{{}, offset};
  }
  return product;
}

constexpr Affine shifted_by(Vec3 shift) {
  Affine map;
  for (int i = 0; i < 3; ++i) map.rows[i].offset = shift[i];
  return map;
}

/// From a grid's indices.
inline Affine to_world(const Grid& grid) {
  Affine map;
  for (int i = 0; i < 3; ++i) {
    const auto along = [&](int a) { return grid.voxel[a] * grid.axes[a][i]; };
    map.rows[i] = {{along(0), along(1), along(2)}, grid.origin()[i]};
  }
  return map;
}

inline Affine to_index(const Grid& grid) {
  const auto dual = dual_basis(grid.voxel.x * grid.axes[0], grid.voxel.y * grid.axes[1],
                               grid.voxel.z * grid.axes[2]);
  Affine map;
  for (int i = 0; i < 3; ++i) map.rows[i] = {dual[i], -dot(dual[i], grid.origin())};
  return map;
}

inline kernels::Map in_float(const Affine& affine) {
  kernels::Map map{};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) map.rows[i][j] = float(affine.rows[i].gradient[j]);
    map.rows[i][3] = float(affine.rows[i].offset);
  }
  return map;
}

inline kernels::Image image_of(const float* values, const Grid& grid) {
  return {values, {int(grid.size[0]), int(grid.size[1]), int(grid.size[2])}};
}

}  // namespace conebeam
