#pragma once

// The plain kernels of Joseph's projector and its transpose. They work in float throughout, and
// serve any rays on any card. The kernels of ray_tiles.hpp are faster where they apply. All
// pointers are to the card's memory.

#include <cuda_runtime.h>

#include "device/ray_pass.hpp"

namespace conebeam::cuda::joseph {

/// The grid's sizes and strides in the order a, b, c of the passes along one axis, and the
/// detector's size.
struct AxisLayout {
  int size[3];
  int strides[3];
  int columns;
  int rows;
};

struct PassTable {
  const RayPass* first;
  int count;
};

inline constexpr int most_passes = 65535;

/// The float2 values in a copy of one plane. The copy has a border of zeros, and pairs each voxel
/// with the difference to its neighbour along c.
constexpr Index plane_pairs(const AxisLayout& layout) {
  return Index{layout.size[1] + 3} * (layout.size[2] + 2);
}

/// Copies some planes to `scratch`, and adds their part of each ray to the views.
void project(const AxisLayout& layout, PassTable passes, Range planes, const float* volume,
             float2* scratch, float* views, cudaStream_t stream);

/// The most columns of one row whose rays may touch one pillar (a line of voxels along z), in the
/// `by_rows` kernel.
inline constexpr int widest_tent = 8;

/// The floats in a weighted copy of a view, which has `widest_tent` zeros at both ends of each row.
constexpr Index weighted_floats(const AxisLayout& layout) {
  return Index{layout.columns + 2 * widest_tent} * layout.rows;
}

/// Adds the transpose of some passes to the volume, through a weighted copy of each pass's view in
/// `scratch`. `by_rows` selects the faster kernel for nearly level rows, which must then suit all
/// the passes.
void project_back(const AxisLayout& layout, PassTable passes, bool by_rows, const float* views,
                  float* scratch, float* volume, cudaStream_t stream);

}  // namespace conebeam::cuda::joseph
