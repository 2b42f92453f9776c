#pragma once

// Half-precision values ("halves") as the tensor cores take them. The PTX manual, under "Matrix
// Fragments for mma.m16n8k8" and "mma.m16n8k16", shows which lane of a warp holds which elements.

#include <cuda_fp16.h>

#include "support/pieces.hpp"

namespace conebeam::cuda::planar {

/// Two halves in one register.
using PackedHalves = unsigned;

__device__ inline PackedHalves bits_of(__half2 halves) {
  return *reinterpret_cast<PackedHalves*>(&halves);
}
__device__ inline PackedHalves pair_of(float first, float second) {
  return bits_of(__floats2half2_rn(first, second));
}

/// max(0, 1 − |t|) at two distances. The error is at most 2⁻¹².
__device__ inline PackedHalves tents(float first, float second) {
  return bits_of(__hsub2_sat(__float2half2_rn(1), __habs2(__floats2half2_rn(first, second))));
}

/// sums[16 slices][8 points] += values[16 slices][8 lines] · weights[8 lines][8 points]
__device__ inline void multiply(float (&sums)[4], uint2 values, PackedHalves weights) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(values.x), "r"(values.y), "r"(weights));
}

#if __CUDA_ARCH__ >= 800

/// The same for two windows of eight lines at once.
__device__ inline void multiply(float (&sums)[4], uint4 values, const PackedHalves (&weights)[2]) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(values.x), "r"(values.y), "r"(values.z), "r"(values.w), "r"(weights[0]),
        "r"(weights[1]));
}

/// Loads the values of two windows from shared memory. Each lane gives the address of eight slices:
/// those from 8 · (lane / 8 % 2) on, in line lane % 8 of window lane / 16.
__device__ inline uint4 load_windows(unsigned address) {
  uint4 values;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(values.x), "=r"(values.y), "=r"(values.z), "=r"(values.w)
               : "r"(address));
  return values;
}

#endif

/// Orders a launch's blocks in strips, so that the blocks that run at the same time form a compact
/// patch, whose lines stay in the L2 cache. Some blocks may lie beyond the last column.
inline dim3 in_strips(Index across, Index down) {
  const Index strips = divide_up(across, 8);
  return {unsigned(divide_up(across, strips)), unsigned(down), unsigned(strips)};
}

__device__ inline int2 block_in_strips() {
  return {int(blockIdx.z * gridDim.x + blockIdx.x), int(blockIdx.y)};
}

}  // namespace conebeam::cuda::planar
