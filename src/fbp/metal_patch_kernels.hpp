#pragma once

#include "device/element.hpp"

namespace conebeam::kernels {

/// A voxel in the metal or on its surface.
struct MetalVoxel {
  int at;       ///< The voxel's index in its slice.
  float share;  ///< The weight of `value` in the blend, from 0 to 1.
  float value;  ///< The voxel's value from the uncorrected views.

  CONEBEAM_HOST_DEVICE void put_into(float* slice) const {
    slice[at] += share * (value - slice[at]);
  }
};

struct PutMetalBack {
  const MetalVoxel* voxels;
  float* slice;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { voxels[e.at].put_into(slice); }
};

using metal_patch_list = KernelList<PutMetalBack>;

}  // namespace conebeam::kernels
