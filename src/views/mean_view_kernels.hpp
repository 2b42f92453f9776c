#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// Sums each pixel's good line integrals over the views, and counts them. Each row of `sums` holds
/// the totals of all columns, followed by their counts.
struct SumViews {
  Stack in;
  const float* values;
  float* sums;
  Index stride;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float* const own = sums + e.y * stride + e.x;
    float total = own[0];
    float count = own[in.columns];
    for (int z = 0; z < in.count; ++z) {
      const float value = values[in.at(e.x, e.y, z)];
      total += is_good(value) ? value : 0;
      count += is_good(value) ? 1 : 0;
    }
    own[0] = total;
    own[in.columns] = count;
  }
};

using mean_view_list = KernelList<SumViews>;

}  // namespace conebeam::kernels
