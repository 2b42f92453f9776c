#pragma once

#include "device/element.hpp"

namespace conebeam::kernels {

/// Sets the voxels of some slices to air, apart from one run in each row.
struct FillOutside {
  float* slices;
  const float* runs;  ///< For each row of each slice, the run's begin and end.
  int rows;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* run = runs + 2 * (Index{e.z} * rows + e.y);
    if (float(e.x) < run[0] || float(e.x) >= run[1]) slices[e.at] = 0;
  }
};

using fill_list = KernelList<FillOutside>;

}  // namespace conebeam::kernels
