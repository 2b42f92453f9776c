#include <algorithm>
#include <cmath>
#include <numeric>

#include "device/cuda/exponent_histogram.hpp"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda {
namespace {

constexpr int block_threads = ExponentHistogram::exponents;
constexpr int exponent_of_one = 127;

__global__ void count_exponents(const float* __restrict__ values, Index count, Count* counts) {
  __shared__ unsigned own[ExponentHistogram::exponents];
  own[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 8
  for (Index first = blockIdx.x * block_threads; first < count;
       first += gridDim.x * block_threads) {
    // Without their signs, floats are ordered as their bit patterns are, and NaNs come last.
    const Index k = first + threadIdx.x;
    unsigned bits = k < count ? __float_as_uint(values[k]) & 0x7FFF'FFFF : 0;
    for (int lanes = 1; lanes < 8; lanes *= 2) bits = max(bits, __shfl_xor_sync(~0U, bits, lanes));
    if (bits != 0 && threadIdx.x % 8 == 0) atomicAdd(&own[bits >> 23], 1);
  }
  __syncthreads();
  if (own[threadIdx.x] > 0) add_atomically(counts[threadIdx.x], own[threadIdx.x]);
}

}  // namespace

ExponentHistogram::ExponentHistogram(Queue& queue, cudaStream_t stream, const float* values,
                                     Index count) {
  constexpr Index most_blocks = 1024;
  const QueueArray<Count> counts(queue, exponents);
  clear(counts.get(), exponents, stream);
  count_exponents<<<std::min(divide_up(count, block_threads), most_blocks), block_threads, 0,
                    stream>>>(values, count, counts.get());
  check(cudaGetLastError(), "measuring an array");
  counts_ = counts.read(exponents);
}

std::optional<float> ExponentHistogram::bound(float limit) const {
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

bool ExponentHistogram::all_reach(float least) const {
  constexpr Count rarity = 8192;
  const auto split = counts_.begin() + std::ilogb(least) + exponent_of_one;
  return std::reduce(split, counts_.end()) >= rarity * std::reduce(counts_.begin(), split);
}

}  // namespace conebeam::cuda
