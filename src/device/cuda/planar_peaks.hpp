#pragma once

#include <cuda_runtime.h>

#include "conebeam/types.hpp"

namespace conebeam::cuda::planar {

/// An array on the card, seen as layers: the slices of a volume, or the rows of some views. Each
/// layer is some runs of consecutive values.
struct LayeredArray {
  const float* values;
  int layers;
  int runs;
  int run_length;
  Index layer_stride;
  Index run_stride;
};

/// Finds the largest magnitude in each layer. The result is not finite for a layer that halves
/// cannot hold: one with a value that is not finite, or one in which most nonzero values are over
/// 2²⁴ times smaller than the largest.
void find_peaks(const LayeredArray& array, float* peaks, cudaStream_t stream);

}  // namespace conebeam::cuda::planar
