#include "device/cuda/block_fft.hpp"

#include <bit>
#include <complex>
#include <numbers>
#include <vector>

namespace conebeam::cuda::block_fft {
namespace {

/// The odd factor goes first, so that every span is a power of two. The passes of 16 go last, so
/// that the threads of half a warp take adjacent values.
int next_radix(unsigned stretch, unsigned run) {
  if (!std::has_single_bit(stretch)) return int(stretch >> std::countr_zero(stretch));
  const int spare_bits = std::countr_zero(stretch / run) % 4;
  return spare_bits > 0 ? 1 << spare_bits : 16;
}

/// The frequency that the forward transform leaves at a position. It is the position with its
/// digits reversed.
int frequency_at(int place, const FftPlan& plan) {
  int frequency = 0;
  int weight = 1;
  for (const FftPass& pass : std::span(plan.passes, plan.pass_count)) {
    frequency += weight * (place / pass.span % pass.radix);
    weight *= pass.radix;
  }
  return frequency + weight * (place % plan.run);
}

}  // namespace

Tables::Tables(std::span<const double> response, cudaStream_t stream)
    : twiddles_(make_array<float2>(2 * std::ssize(response))),
      response_(make_array<float>(std::ssize(response))) {
  const int length = int(response.size());
  plan_ = {.length = length, .run = length % 16 == 0 ? 16 : 4, .response = response_.get()};

  std::vector<float2> twiddles;
  for (int stretch = length; stretch > plan_.run;) {
    const int radix = next_radix(stretch, plan_.run);
    const int span = stretch / radix;
    plan_.passes[plan_.pass_count++] = {radix, span, twiddles_.get() + twiddles.size()};
    for (int k = 0; k < radix; ++k) {
      for (int j = 0; j < span; ++j) {
        const std::complex<double> root = std::polar(1.0, -2 * std::numbers::pi * j * k / stretch);
        twiddles.push_back({float(root.real()), float(root.imag())});
      }
    }
    stretch = span;
  }

  const int runs = length / plan_.run;
  std::vector<float> reordered(length);
  for (int place = 0; place < length; ++place) {
    reordered[place % plan_.run * runs + place / plan_.run] =
        float(response[frequency_at(place, plan_)]);
  }
  copy(twiddles.data(), std::ssize(twiddles), twiddles_.get(), stream);
  copy(reordered.data(), length, response_.get(), stream);
  finish(stream);
}

}  // namespace conebeam::cuda::block_fft
