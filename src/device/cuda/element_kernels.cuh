#pragma once

// Compiles lists of element kernels for CUDA. The build includes it with every NAME_kernels.hpp.

#include "device/cuda/element_kernels.hpp"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda {

template <class Kernel>
__global__ void __launch_bounds__(32 * element_warps)
    for_each_element(Kernel kernel, int width, int height, Index lines, double* sums) {
  double sum = 0;
  const auto line_pieces = int(divide_up(width, piece_length));
  // A block's warps take neighbouring lines, so that stencil kernels share their reads.
  for (Index group = blockIdx.x; group < divide_up(lines, element_warps) * line_pieces;
       group += gridDim.x) {
    const Index line = group / line_pieces * element_warps + threadIdx.y;
    if (line >= lines) break;
    const auto y = int(line % height);
    const auto z = int(line / height);
    const int first = int(group % line_pieces) * piece_length;
#pragma unroll 1
    for (int x = first + threadIdx.x; x < min(first + piece_length, width); x += 32) {
      if constexpr (returns_sum<Kernel>) {
        sum += kernel({x, y, z, line * width + x});
      } else {
        kernel({x, y, z, line * width + x});
      }
    }
  }
  if constexpr (returns_sum<Kernel>) {
    __shared__ double warp_sums[element_warps];
    for (int mask = 16; mask > 0; mask /= 2) sum += __shfl_xor_sync(~0U, sum, mask);
    if (threadIdx.x == 0) warp_sums[threadIdx.y] = sum;
    __syncthreads();
    if (threadIdx.x > 0 || threadIdx.y > 0) return;
    for (int warp = 1; warp < element_warps; ++warp) sum += warp_sums[warp];
    sums[blockIdx.x] = sum;
  }
}

template <class Kernel>
void launch(const void* arguments, Size3 box, double* sums, cudaStream_t stream) {
  for_each_element<<<element_blocks(box), dim3(32, element_warps), 0, stream>>>(
      *static_cast<const Kernel*>(arguments), int(box[0]), int(box[1]), box[1] * box[2], sums);
  check(cudaGetLastError(), "working on an array");
}

template <class... Kernels>
bool compile(KernelList<Kernels...> /*list*/) {
  (launchers().emplace(typeid(Kernels).name(), launch<Kernels>), ...);
  return true;
}

}  // namespace conebeam::cuda
