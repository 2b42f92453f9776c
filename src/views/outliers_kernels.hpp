#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// Notes whether a pixel's reading ever changes. A row's sums are its readings in the survey's
/// first view, and then 1 for each pixel that has differed from that.
struct FindChanges {
  Stack in;
  bool has_first_view;
  float* sums;
  Index stride;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float* const own = sums + e.y * stride + e.x;
    if (has_first_view) own[0] = in.samples[in.at(e.x, e.y, 0)];
    for (int z = 0; z < in.count && own[in.columns] == 0; ++z) {
      if (in.samples[in.at(e.x, e.y, z)] != own[0]) own[in.columns] = 1;
    }
  }
};

using outliers_list = KernelList<FindChanges>;

}  // namespace conebeam::kernels
