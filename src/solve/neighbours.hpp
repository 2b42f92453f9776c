#pragma once

#include <algorithm>

#include "conebeam/grid.hpp"

namespace conebeam::kernels {

/// A grid's size and strides, for kernels that read a voxel's neighbours.
struct Neighbours {
  int size[3];
  Index strides[3];
  float scales[3];  ///< Factors on the differences, at most 1, for voxels that are not cubes.
};

inline Neighbours neighbours_in(const Grid& grid) {
  const double finest = std::min({grid.voxel.x, grid.voxel.y, grid.voxel.z});
  const auto scale = [&](int a) { return float(finest / grid.voxel[a]); };
  return {{int(grid.size[0]), int(grid.size[1]), int(grid.size[2])},
          {1, grid.size[0], grid.slice_voxels()},
          {scale(0), scale(1), scale(2)}};
}

}  // namespace conebeam::kernels
