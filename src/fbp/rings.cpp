#include "fbp/rings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "conebeam/types.hpp"

namespace conebeam {
namespace {

float median_of(std::span<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The standard deviation of what differs from each pixel to the next, were it Gaussian.
float roughness_of(std::span<const float> mean) {
  std::vector<float> bends;
  for (Index c = 1; c + 1 < std::ssize(mean); ++c) {
    bends.push_back(std::abs(mean[c - 1] - 2 * mean[c] + mean[c + 1]));
  }
  return median_of(bends) / (0.6745F * std::sqrt(6.0F));
}

/// The median of five columns about their common slope, which would otherwise hide a fault. Where
/// they lie on no line, the object has an edge, and the middle one stays as it is.
float without_spike(std::span<const float> mean, Index column, float roughness) {
  const Index first = std::clamp<Index>(column - 2, 0, std::ssize(mean) - 5);
  const Index first_step = std::clamp<Index>(column - 4, 0, std::ssize(mean) - 9);
  std::array<float, 7> steps{};
  for (Index k = 0; k < 7; ++k) steps[k] = (mean[first_step + k + 2] - mean[first_step + k]) / 2;
  const float slope = median_of(steps);
  std::array<float, 5> level{};
  for (Index k = 0; k < 5; ++k) level[k] = mean[first + k] - slope * float(first + k - column);
  std::ranges::sort(level);
  const float spike = std::abs(mean[column] - level[2]);
  return level[3] - level[1] <= std::max(3 * roughness, 1.2F * spike) ? level[2] : mean[column];
}

/// Averages pairs of columns at equal distances, which keeps slopes, out to the first pair that
/// differs by more than the roughness explains, which keeps edges and peaks.
float smoothed(std::span<const float> profile, Index column, float roughness) {
  constexpr Index widest = 6;
  const Index reach = std::min({widest, column, std::ssize(profile) - 1 - column});
  float sum = profile[column];
  float count = 1;
  for (Index k = 1; k <= reach; ++k) {
    const float pair = profile[column - k] + profile[column + k];
    if (std::abs(pair / 2 - profile[column]) > 2 * roughness) break;
    sum += pair;
    count += 2;
  }
  return sum / count;
}

/// How far a column lies off the line between those four to either side.
float bend_at(std::span<const float> profile, Index column) {
  const Index reach = std::min({Index{4}, column, std::ssize(profile) - 1 - column});
  return std::abs((profile[column - reach] + profile[column + reach]) / 2 - profile[column]);
}

}  // namespace

std::vector<float> steady_errors(std::span<const float> mean) {
  const Index columns = std::ssize(mean);
  std::vector<float> errors(columns);
  if (columns < 9) return errors;
  const float roughness = roughness_of(mean);
  std::vector<float> profile(columns);
  for (Index c = 0; c < columns; ++c) profile[c] = without_spike(mean, c, roughness);
  for (Index c = 0; c < columns; ++c) {
    // A median clips the peak that a tube's wall makes. That peak outlives it, and a fault does
    // not.
    const float error = mean[c] - smoothed(profile, c, roughness);
    if (bend_at(profile, c) <= std::max(3 * roughness, std::abs(error) / 2)) errors[c] = error;
  }
  return errors;
}

}  // namespace conebeam
