// Joseph's forward projector. Each thread takes one ray, and each warp takes 32 neighbours in a
// row, which cross each plane together. Plain loads from copies of the planes are faster than the
// texture units, and are exact.

#include <climits>

#include "device/cuda/joseph.cuh"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda::joseph {
namespace {

constexpr int block_rows = 8;

/// A block copies several planes, because neighbouring planes across x share their cache lines.
__global__ void copy_planes(AxisLayout layout, int first, int count, const float* volume,
                            float2* out) {
  const int width = layout.size[1] + 3;
  const int line = blockIdx.x * 32 + threadIdx.x;
  const int k = blockIdx.y * block_rows + threadIdx.y;
  if (line >= plane_pairs(layout) || k >= count) return;
  const auto voxel = [&](unsigned b, unsigned c) {
    if (b >= unsigned(layout.size[1]) || c >= unsigned(layout.size[2])) return 0.0F;
    return volume[(first + k) * layout.strides[0] + b * layout.strides[1] + c * layout.strides[2]];
  };
  const float value = voxel(line % width - 1, line / width - 1);
  out[k * plane_pairs(layout) + line] = {value, voxel(line % width - 1, line / width) - value};
}

/// A ray's position along b or c, scaled to run from 0 to 1 between the borders. A saturating
/// instruction then clamps it at no cost.
struct RayCoordinate {
  float start;  ///< The position in the first plane of the copy.
  float slope;
  float scale;  ///< Converts a position to an index of the copy.

  /// Narrows a span of planes to those in which the ray is between the borders.
  __device__ void clip(float& enter, float& leave) const {
    const float inverse = 1 / copysignf(fmaxf(fabsf(slope), 1e-12F), slope);
    enter = fmaxf(enter, fminf(-start * inverse, (1 - start) * inverse));
    leave = fminf(leave, fmaxf(-start * inverse, (1 - start) * inverse) + 1);
  }

  /// Returns the index plus rounding_bias_bits, and sets the fraction.
  __device__ unsigned locate(float plane, float& fraction) const {
    const float position = __saturatef(fmaf(plane, slope, start));
    const float whole = __fmaf_rd(position, scale, rounding_bias);
    fraction = fmaf(position, scale, rounding_bias - whole);
    return __float_as_uint(whole);
  }
};

__global__ void __launch_bounds__(32 * block_rows)
    trace(AxisLayout layout, const RayPass* __restrict__ passes, int first, int count,
          const float2* __restrict__ planes, float* __restrict__ views) {
  const RayPass& pass = passes[blockIdx.y];
  const int column = blockIdx.x * 32 + threadIdx.x;
  const int row = blockIdx.z * block_rows + threadIdx.y;
  const float u = first_coordinate(layout.columns) + float(column);
  const float v = first_coordinate(layout.rows) + float(row);
  const bool owned = pass.spans(column) && row < layout.rows && pass.owns(u, v);
  if (!__any_sync(~0U, owned)) return;

  const float inverse = owned ? 1 / pass.along(u, v) : 0;
  float enter = fmaxf(float(pass.planes.begin - first), 0);
  float leave = fminf(float(pass.planes.end - first), float(count));
  RayCoordinate coordinates[2];
  for (int k = 0; k < 2; ++k) {
    const auto scale = float(layout.size[k + 1] + 1);
    const float slope = pass.slopes[k](u, v);
    const float start =
        fmaf(first_coordinate(layout.size[0]) + float(first), slope, pass.offsets[k](u, v));
    coordinates[k] = {start * inverse / scale + 0.5F, slope * inverse / scale, scale};
    coordinates[k].clip(enter, leave);
  }
  const int2 span =
      warp_span(owned && enter < leave ? int2{int(enter), int(leave)} : int2{INT_MAX, 0});
  if (span.x >= span.y) return;

  const unsigned width = layout.size[1] + 3;
  const auto plane_size = unsigned(plane_pairs(layout));
  unsigned base = span.x * plane_size - rounding_bias_bits * (width + 1);
  auto plane = float(span.x);
  float sum = 0;
#pragma unroll 4
  for (int k = span.x; k < span.y; ++k, ++plane, base += plane_size) {
    float along_b;
    float along_c;
    const unsigned b = coordinates[0].locate(plane, along_b);
    const float2* pair = planes + (coordinates[1].locate(plane, along_c) * width + b + base);
    const float2 left = pair[0];
    const float2 right = pair[1];
    const float near = fmaf(along_c, left.y, left.x);
    sum += fmaf(along_b, fmaf(along_c, right.y, right.x) - near, near);
  }
  if (!owned) return;
  views[(Index{pass.view} * layout.rows + row) * layout.columns + column] +=
      sum * pass.length(u, v) * inverse;
}

}  // namespace

void project(const AxisLayout& layout, PassTable passes, Range planes, const float* volume,
             float2* scratch, float* views, cudaStream_t stream) {
  const dim3 block(32, block_rows);
  const auto count = int(planes.size());
  copy_planes<<<dim3(divide_up(plane_pairs(layout), 32), divide_up(count, block_rows)), block, 0,
                stream>>>(layout, int(planes.begin), count, volume, scratch);
  // Rows are the slowest index of the launch, so all views read a band of the planes while that
  // band is in the L2 cache.
  trace<<<dim3(divide_up(layout.columns, 32), passes.count, divide_up(layout.rows, block_rows)),
          block, 0, stream>>>(layout, passes.first, int(planes.begin), count, scratch, views);
  check(cudaGetLastError(), "projecting");
}

}  // namespace conebeam::cuda::joseph
