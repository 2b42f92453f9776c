#include <algorithm>
#include <cmath>
#include <numeric>

#include "device/cuda/octaves.hpp"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda {
namespace {

constexpr int block_threads = Octaves::exponents;
constexpr int exponent_of_one = 127;

__global__ void count_exponents(const float* __restrict__ values, Index count, Count* counts) {
  __shared__ unsigned own[Octaves::exponents];
  own[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 8
  for (Index k = blockIdx.x * block_threads + threadIdx.x; k < count;
       k += gridDim.x * block_threads) {
    const float value = values[k];
    if (value != 0) atomicAdd(&own[__float_as_uint(value) >> 23 & 0xFF], 1);
  }
  __syncthreads();
  if (own[threadIdx.x] > 0) add_atomically(counts[threadIdx.x], own[threadIdx.x]);
}

}  // namespace

Octaves::Octaves(Queue& queue, cudaStream_t stream, const float* values, Index count) {
  constexpr Index most_blocks = 1024;
  const QueueArray<Count> counts(queue, exponents);
  clear(counts.get(), exponents, stream);
  count_exponents<<<std::min(divide_up(count, block_threads), most_blocks), block_threads, 0,
                    stream>>>(values, count, counts.get());
  check(cudaGetLastError(), "measuring an array");
  counts_ = counts.read(exponents);
}

std::optional<float> Octaves::bound(float limit) const {
  constexpr int most_extreme = 80;
  if (counts_.back() > 0) return {};
  for (int exponent = exponents - 2; exponent >= 0; --exponent) {
    const int power = exponent - exponent_of_one + 1;
    if (counts_[exponent] == 0 || std::ldexp(1.0F, power) > limit) continue;
    if (std::abs(power) > most_extreme) break;
    return std::ldexp(1.0F, power);
  }
  return {};
}

bool Octaves::most_reach(float least) const {
  const auto split = counts_.begin() + std::ilogb(least) + exponent_of_one;
  return std::reduce(split, counts_.end()) >= std::reduce(counts_.begin(), split);
}

}  // namespace conebeam::cuda
