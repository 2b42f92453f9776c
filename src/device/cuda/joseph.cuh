#pragma once

// What the kernels of Joseph's projector and its transpose share.

#include "device/cuda/arithmetic.cuh"
#include "device/cuda/joseph.hpp"

namespace conebeam::cuda::joseph {

/// The least x and the greatest y among a warp's lanes.
__device__ inline int2 warp_span(int2 span) {
  for (int mask = 16; mask > 0; mask /= 2) {
    span = {min(span.x, __shfl_xor_sync(~0U, span.x, mask)),
            max(span.y, __shfl_xor_sync(~0U, span.y, mask))};
  }
  return span;
}

/// Adding this constant to a float below 2²² rounds it to an integer, which then stands in the low
/// bits.
inline constexpr float rounding_bias = 0x1.8p23F;
inline constexpr int rounding_bias_bits = 0x4B40'0000;

/// The bounding box of the pixels onto which a rectangle in the plane at a projects, clipped to the
/// pass's own box.
struct Shadow {
  int2 columns;
  int2 rows;

  __device__ Shadow(const AxisLayout& layout, const RayPass& pass, float a, float2 b, float2 c) {
    float2 low{INFINITY, INFINITY};
    float2 high{-INFINITY, -INFINITY};
    int ahead = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const float at_b = corner & 1 ? b.y : b.x;
      const float at_c = corner & 2 ? c.y : c.x;
      const float depth = pass.to_depth(a, at_b, at_c);
      const float2 pixel{__fdividef(pass.to_column(a, at_b, at_c), depth),
                         __fdividef(pass.to_row(a, at_b, at_c), depth)};
      low = {fminf(low.x, pixel.x), fminf(low.y, pixel.y)};
      high = {fmaxf(high.x, pixel.x), fmaxf(high.y, pixel.y)};
      ahead += depth > 0;
    }
    const auto within = [&](Range own, int size, float from, float to) {
      // A rectangle that reaches behind the source has no bounded shadow.
      if (ahead < 4) return int2{int(own.begin), int(ahead > 0 ? own.end : own.begin)};
      return int2{max(int(own.begin), __float2int_ru(from - first_coordinate(size))),
                  min(int(own.end) - 1, __float2int_rd(to - first_coordinate(size))) + 1};
    };
    columns = within(pass.columns, layout.columns, low.x, high.x);
    rows = within(pass.rows, layout.rows, low.y, high.y);
  }

  __device__ bool empty() const { return columns.x >= columns.y || rows.x >= rows.y; }
};

}  // namespace conebeam::cuda::joseph
