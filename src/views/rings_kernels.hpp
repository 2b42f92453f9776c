#pragma once

#include <cstdint>

#include "views/stack.hpp"

namespace conebeam::kernels {

/// Sums each pixel's line integrals in blocks of views, and also the magnitudes of their second
/// differences from view to view. Each row of `sums` holds the line integrals' sum for every block,
/// then the differences' sum for every block, and then the values of the last two views. A bad
/// value makes the sums of its block NaN.
struct SumBlocks {
  static constexpr int sums_per_pixel(int blocks) { return 2 * blocks + 2; }

  Stack in;
  const float* values;
  int first;  ///< The index of the batch's first view among the survey's `views`.
  int views;
  int blocks;
  float* sums;
  Index stride;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float* const own = sums + e.y * stride + e.x;
    const auto sum = [&](int k) -> float& { return own[Index{k} * in.columns]; };
    float last = sum(2 * blocks);
    float before_last = sum(2 * blocks + 1);
    for (int z = 0; z < in.count;) {
      const int block = (first + z) * blocks / views;
      float total = sum(block);
      float roughness = sum(blocks + block);
      for (; z < in.count && (first + z) * blocks < (block + 1) * views; ++z) {
        const float measured = values[in.at(e.x, e.y, z)];
        const float value = is_good(measured) ? measured : NAN;
        total += value;
        if (first + z >= 2) roughness += fabs(value - 2 * last + before_last);
        before_last = last;
        last = value;
      }
      sum(block) = total;
      sum(blocks + block) = roughness;
    }
    sum(2 * blocks) = last;
    sum(2 * blocks + 1) = before_last;
  }
};

/// How one pixel's error departs from its mean in each block of views, in steps of its row's unit.
struct PixelDrift {
  static constexpr int blocks = 16;

  std::int8_t steps[blocks];
};

/// Takes the drift off each line integral. It is interpolated between the middles of the blocks.
struct SubtractDrift {
  Stack in;
  const PixelDrift* drifts;  ///< For the band, as [row][column].
  const float* units;        ///< The line integral of one step, for each row of the band.
  const float* places;       ///< Where each view of the scan lies among the blocks, from 0.
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float place = places[in.views[e.z]];
    const int block = int(fmin(place, float(PixelDrift::blocks - 2)));
    const std::int8_t* const steps = drifts[Index{e.y} * in.columns + e.x].steps + block;
    const float drift = float(steps[0]) + (place - float(block)) * float(steps[1] - steps[0]);
    out[e.at] = in.samples[e.at] - units[e.y] * drift;
  }
};

using rings_list = KernelList<SumBlocks, SubtractDrift>;

}  // namespace conebeam::kernels
