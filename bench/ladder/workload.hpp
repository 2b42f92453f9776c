#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "conebeam/grid.hpp"
#include "conebeam/scan.hpp"

namespace conebeam::ladder {

/// The filtered views of a noisy head phantom, and the correct back-projection at some voxels, the
/// probes.
struct Workload {
  explicit Workload(Size3 size);

  /// The RMS error, in Hounsfield units, of the values at those probes whose y is in `lines`.
  [[nodiscard]] double error_hu(std::span<const float> values, Range lines) const;

  [[nodiscard]] Index pixels() const {
    return scan.geometry.view_count() * scan.geometry.detector().pixels();
  }

  Grid grid;
  Scan scan;  ///< The scan reads its views from `images`.
  std::unique_ptr<float[]> images;
  std::vector<Index> probes;     ///< The indices of the checked voxels, in increasing order.
  std::vector<double> expected;  ///< The probes' values, summed in double.
};

struct Measurement {
  double gups = 0;
  double error_hu = 0;
};

/// The median of up to five results of `rate`, or of fewer if the runs are slow. Of two results it
/// takes the faster, because the first run includes loading the kernel.
template <class Rate>
double median_rate(const Rate& rate) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(400);
  std::vector<double> rates{rate()};
  while (rates.size() < 5 && Clock::now() < deadline) rates.push_back(rate());
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace conebeam::ladder
