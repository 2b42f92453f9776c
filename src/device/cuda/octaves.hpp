#pragma once

// How large the values of an array on the card are. That says whether they can be held in fewer
// bits than a float's, and at what scale.

#include <cuda_runtime.h>

#include <cmath>
#include <optional>
#include <vector>

#include "device/queue.hpp"

namespace conebeam::cuda {

/// A histogram of the values that are not zero, by their exponents.
class Octaves {
 public:
  /// Waits for the stream, which is the queue's.
  Octaves(Queue& queue, cudaStream_t stream, const float* values, Index count);

  /// The least power of two above every magnitude that is under `limit`. There is none if no value
  /// is left, if any is not finite, or if it would be too extreme to compute with.
  [[nodiscard]] std::optional<float> bound(float limit = HUGE_VALF) const;

  /// Whether at least half of the values reach a power of two.
  [[nodiscard]] bool most_reach(float least) const;

  static constexpr int exponents = 256;

 private:
  std::vector<Count> counts_;
};

}  // namespace conebeam::cuda
