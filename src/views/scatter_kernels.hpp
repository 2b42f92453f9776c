#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// For row e.y of view e.x, sums the transmission behind the object and counts those pixels. Each
/// row of `sums` holds one such pair for each view of the survey.
struct SumShadow {
  /// A pixel is behind the object if it gets less than 80% of the open beam.
  static constexpr float least_line_integral = 0.2231F;

  Stack in;
  const float* values;
  float* sums;
  Index stride;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* const row = values + in.at(0, e.y, e.x);
    double transmission = 0;
    int pixels = 0;
    for (int x = 0; x < in.columns; ++x) {
      if (!is_good(row[x]) || row[x] <= least_line_integral) continue;
      transmission += std::exp(-row[x]);
      ++pixels;
    }
    sums[e.y * stride + 2 * e.x] = float(transmission);
    sums[e.y * stride + 2 * e.x + 1] = float(pixels);
  }
};

using scatter_list = KernelList<SumShadow>;

}  // namespace conebeam::kernels
