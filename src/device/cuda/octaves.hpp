#pragma once

// How large the values of an array on the card are. That says whether they can be held in fewer
// bits than a float's, and at what scale.

#include <cuda_runtime.h>

#include <cmath>
#include <optional>
#include <vector>

#include "device/queue.hpp"

namespace conebeam::cuda {

/// A histogram by exponents, of the largest magnitude in each run of eight values, unless that is
/// zero. Noise passes through tiny values all the time, but a whole run is tiny only in a faint
/// region.
class Octaves {
 public:
  /// Waits for the stream, which is the queue's.
  Octaves(Queue& queue, cudaStream_t stream, const float* values, Index count);

  /// The least power of two above every run that is under `limit`. There is none if no value
  /// is left, if any is not finite, or if it would be too extreme to compute with.
  [[nodiscard]] std::optional<float> bound(float limit = HUGE_VALF) const;

  /// Whether all but one run in some thousands reach a power of two.
  [[nodiscard]] bool all_reach(float least) const;

  static constexpr int exponents = 256;

 private:
  std::vector<Count> counts_;
};

}  // namespace conebeam::cuda
