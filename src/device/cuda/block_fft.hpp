#pragma once

// The tables for the circular convolution in block_fft.cuh.

#include <span>

#include "device/cuda/runtime.hpp"

namespace conebeam::cuda::block_fft {

/// One pass of the FFT. It splits each stretch of radix × span values into `radix` shorter ones.
struct FftPass {
  int radix;
  int span;                ///< A power of two.
  const float2* twiddles;  ///< [k][j] is exp(−2πi jk / (radix × span)).
};

/// The description of a convolution that a kernel receives.
struct FftPlan {
  int length;
  int pass_count;
  FftPass passes[8];
  int run;                ///< The length of the stretches that the passes leave: 16, or else 4.
  const float* response;  ///< [frequency within a run][run].
};

/// A plan, with its tables on the current card.
class Tables {
 public:
  /// The response is real, is divided by its length already, and has a transform_length().
  Tables(std::span<const double> response, cudaStream_t stream);

  [[nodiscard]] const FftPlan& plan() const { return plan_; }

  /// An upper bound on the bytes that the tables take on the card.
  static Index bytes(Index length) { return length * Index{2 * sizeof(float2) + sizeof(float)}; }

 private:
  DeviceArray<float2> twiddles_;
  DeviceArray<float> response_;
  FftPlan plan_{};
};

}  // namespace conebeam::cuda::block_fft
