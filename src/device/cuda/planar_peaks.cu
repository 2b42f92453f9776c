#include <algorithm>

#include "device/cuda/planar_peaks.hpp"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda::planar {
namespace {

constexpr int peak_warps = 8;

/// A warp takes one run at a time. Without their signs, floats are ordered as their bit patterns
/// are, and NaNs come last.
__global__ void raise_peaks(LayeredArray array, float* peaks) {
  int largest = 0;
  for (int run = blockIdx.y * peak_warps + threadIdx.y; run < array.runs;
       run += gridDim.y * peak_warps) {
    const float* values = array.values + blockIdx.x * array.layer_stride + run * array.run_stride;
#pragma unroll 8
    for (int k = threadIdx.x; k < array.run_length; k += 32) {
      largest = max(largest, __float_as_int(__ldg(values + k)) & 0x7FFF'FFFF);
    }
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    largest = max(largest, __shfl_xor_sync(~0U, largest, lanes));
  }
  if (threadIdx.x == 0) atomicMax(reinterpret_cast<int*>(peaks) + blockIdx.x, largest);
}

/// Sets a layer's peak to infinity if its range is too wide for halves. Each thread samples one
/// value.
__global__ void mark_wide_layers(LayeredArray array, float* peaks) {
  // Multiples of the golden ratio do not line up with any pattern in the layer.
  constexpr double golden = 0.6180339887498949;
  const double place = threadIdx.x * golden;
  const auto k = Index((place - trunc(place)) * double(array.runs) * double(array.run_length));
  const float value =
      fabsf(array.values[blockIdx.x * array.layer_stride + k / array.run_length * array.run_stride +
                         k % array.run_length]);
  const int present = __syncthreads_count(value > 0);
  const int kept = __syncthreads_count(value > 0x1p-24F * peaks[blockIdx.x]);
  if (threadIdx.x == 0 && 4 * kept < present) peaks[blockIdx.x] = INFINITY;
}

}  // namespace

void find_peaks(const LayeredArray& array, float* peaks, cudaStream_t stream) {
  constexpr Index enough_blocks = 4096;
  const Index shares =
      std::min(divide_up(enough_blocks, array.layers), divide_up(array.runs, peak_warps));
  clear(peaks, array.layers, stream);
  raise_peaks<<<dim3(array.layers, shares), dim3(32, peak_warps), 0, stream>>>(array, peaks);
  mark_wide_layers<<<array.layers, 1024, 0, stream>>>(array, peaks);
  check(cudaGetLastError(), "measuring slices");
}

}  // namespace conebeam::cuda::planar
