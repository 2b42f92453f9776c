#pragma once

// The plain kernels of Joseph's projector and its transpose, which are float throughout and serve
// any rays on any card. Those of ray_tiles.hpp are quicker where they apply. All pointers are to
// the card's memory.

#include <cuda_runtime.h>

#include "device/ray_pass.hpp"

namespace conebeam::cuda::joseph {

/// The grid as the passes along one axis see it: a, b and c.
struct Layout {
  int size[3];
  int strides[3];
  int columns;
  int rows;
};

struct Passes {
  const RayPass* first;
  int count;
};

inline constexpr int most_passes = 65535;

/// A copy of a plane has a border of zeros, and each voxel's difference to the next along c.
constexpr Index plane_pairs(const Layout& layout) {
  return Index{layout.size[1] + 3} * (layout.size[2] + 2);
}

/// Copies some planes to `scratch`, and adds their part of each ray to the views.
void project(const Layout& layout, Passes passes, Range planes, const float* volume,
             float2* scratch, float* views, cudaStream_t stream);

/// The most columns of a row whose rays can reach one pillar of voxels along z, in the quick
/// kernel.
inline constexpr int widest_tent = 8;

/// A weighted copy of a view has that many zeros on either side.
constexpr Index weighted_floats(const Layout& layout) {
  return Index{layout.columns + 2 * widest_tent} * layout.rows;
}

/// Adds some passes to the volume, through a weighted copy of each one's view in `scratch`.
/// `by_rows` takes the quick kernel, which must suit them all.
void project_back(const Layout& layout, Passes passes, bool by_rows, const float* views,
                  float* scratch, float* volume, cudaStream_t stream);

}  // namespace conebeam::cuda::joseph
