#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "conebeam/calibration.hpp"
#include "support/order_statistics.hpp"

namespace conebeam::calibration {

/// The most pixels that calibration keeps in memory, however large the scan.
inline constexpr Index max_sampled_pixels = Index{1} << 23;

/// The scan, binned just enough to have at most the columns and rows of `most`.
Scan binned_to(Scan scan, Detector most);

/// Reads some views of a binned scan in parallel, as [view][row][column]. `finish` is given each
/// view's number in the scan and its pixels, which it may change.
std::vector<float> read_views(const Scan& scan, std::span<const Index> views,
                              const CalibrationLimits& limits,
                              const std::function<void(Index, std::span<float>)>& finish);

/// Reads some views of a binned scan as line integrals, with bad pixels repaired.
/// Exposure::view_scale is not applied.
std::vector<float> read_line_integrals(const Scan& scan, std::span<const Index> views,
                                       const CalibrationLimits& limits);

/// Does some work with no more threads than the limits allow.
void run_within(const CalibrationLimits& limits, const std::function<void()>& work);

/// The quantile of some values, of which there must be at least one.
template <class T>
T quantile(std::vector<T> values, double fraction) {
  return value_at_rank(values, std::lround(fraction * double(values.size() - 1)));
}

}  // namespace conebeam::calibration
