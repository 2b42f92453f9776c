#pragma once

#include <cufft.h>

#include <vector>

#include "device/cuda/runtime.hpp"

namespace conebeam::cuda {

/// A cuFFT plan that transforms a batch of complex signals or images in place, in a stream of the
/// current card.
class Fft {
 public:
  /// The shape has its slowest axis first.
  Fft(std::vector<int> shape, int count, cudaStream_t stream);
  Fft(const Fft&) = delete;
  Fft& operator=(const Fft&) = delete;
  ~Fft() { cufftDestroy(plan_); }

  void forward(float2* signals) const;

  /// The result is not divided by the length.
  void inverse(float2* signals) const;

 private:
  explicit Fft(cufftHandle plan) : plan_(plan) {}

  cufftHandle plan_;
};

}  // namespace conebeam::cuda
