#include "job/scan/pixel_meaning.hpp"

#include <algorithm>
#include <cmath>

#include "scan/sampled_rows.hpp"

namespace conebeam::job {
namespace {

/// The typical values of a sample of the rows.
struct Levels {
  double darker_end = 0;
  double brighter_end = 0;
  double mean = 0;
  double low = 0;   ///< Only 2% of the values lie below it.
  double high = 0;  ///< Only 2% lie above it.
};

Levels levels_of(const ProjectionSource& source) {
  std::vector<float> all;
  double first = 0;
  double last = 0;
  double sum = 0;
  std::vector<SampledRow> rows = sample_rows(source);
  for (SampledRow& row : rows) {
    std::erase_if(row.values, [](float value) { return !std::isfinite(value); });
    if (row.values.empty()) continue;
    first += row.values.front() / double(rows.size());
    last += row.values.back() / double(rows.size());
    for (const float value : row.values) sum += all.emplace_back(value);
  }
  if (all.empty()) return {};
  std::ranges::sort(all);
  const std::size_t tail = all.size() / 50;
  return {std::min(first, last), std::max(first, last), sum / double(all.size()), all[tail],
          all[all.size() - 1 - tail]};
}

}  // namespace

bool looks_like_intensities(const ProjectionSource& source) {
  const auto [darker_end, brighter_end, mean, low, high] = levels_of(source);
  if (low <= 0 || low == high) return false;
  // A displaced detector has the object at one end. Its size then tells: no photon gets through a
  // line integral of 30, and the open beam's transmission is 1.
  const bool counts = high > 30 && low > 1e-3 * high;
  const bool transmission = std::abs(brighter_end - 1) < 0.1 && high < 1.1 && darker_end < mean;
  return counts || transmission || darker_end > mean + 0.1 * (high - low);
}

bool looks_like_line_integrals(const ProjectionSource& source) {
  const Levels levels = levels_of(source);
  // Air is then near 0. The edges of an uneven open beam are dim, but not so dim.
  return levels.brighter_end < 0.1 * levels.mean ||
         (levels.darker_end <= 1e-3 * levels.mean && levels.mean > 0);
}

}  // namespace conebeam::job
