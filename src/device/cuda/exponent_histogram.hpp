#pragma once

// Measures the dynamic range of an array on the card. The range decides whether the values can be
// held in fewer bits than a float's, and at what scale.

#include <cuda_runtime.h>

#include <cmath>
#include <optional>
#include <vector>

#include "device/queue.hpp"

namespace conebeam::cuda {

/// A histogram of the binary exponent of the largest magnitude in each run of eight values. Runs of
/// zeros are left out. Runs are counted because noise makes single values tiny all the time,
/// whereas a whole run is tiny only in a faint region.
class ExponentHistogram {
 public:
  /// `stream` is the queue's stream, and the constructor waits for it.
  ExponentHistogram(Queue& queue, cudaStream_t stream, const float* values, Index count);

  /// The smallest power of two above all the runs that lie under `limit`. Returns nothing if there
  /// are no such runs, if any value is not finite, or if the bound would be beyond 2^±80.
  [[nodiscard]] std::optional<float> bound(float limit = HUGE_VALF) const;

  /// Whether at most about one run in 8192 is below `least`, which is a power of two.
  [[nodiscard]] bool all_reach(float least) const;

  static constexpr int exponents = 256;

 private:
  std::vector<Count> counts_;
};

}  // namespace conebeam::cuda
