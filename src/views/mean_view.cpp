#include "views/mean_view.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "device/host_rows.hpp"
#include "support/order_statistics.hpp"
#include "views/mean_view_kernels.hpp"

namespace conebeam::mean_view {
namespace {

/// A robust estimate of the pixel-to-pixel standard deviation σ. The second difference of Gaussian
/// values has the deviation √6 σ, and its median magnitude is 0.6745 times that.
float roughness_of(std::span<const float> mean) {
  std::vector<float> bends;
  for (Index c = 1; c + 1 < std::ssize(mean); ++c) {
    bends.push_back(std::abs(mean[c - 1] - 2 * mean[c] + mean[c + 1]));
  }
  return upper_median(bends) / (0.6745F * std::sqrt(6.0F));
}

/// The median of five columns after removing their common slope, which would otherwise hide a
/// fault. If the five do not lie near a line, the object has an edge there, and the column keeps
/// its value.
float without_spike(std::span<const float> mean, Index column, float roughness) {
  const Index first = std::clamp<Index>(column - 2, 0, std::ssize(mean) - 5);
  const Index first_step = std::clamp<Index>(column - 4, 0, std::ssize(mean) - 9);
  std::array<float, 7> steps{};
  for (Index k = 0; k < 7; ++k) steps[k] = (mean[first_step + k + 2] - mean[first_step + k]) / 2;
  const float slope = upper_median(steps);
  std::array<float, 5> level{};
  for (Index k = 0; k < 5; ++k) level[k] = mean[first + k] - slope * float(first + k - column);
  std::ranges::sort(level);
  const float spike = std::abs(mean[column] - level[2]);
  return level[3] - level[1] <= std::max(3 * roughness, 1.2F * spike) ? level[2] : mean[column];
}

/// Smooths a column by averaging symmetric pairs of neighbours, which preserves slopes. It stops at
/// the first pair that differs by more than the roughness explains, which preserves edges and
/// peaks.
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

/// How far a column lies from the line between the columns four to its left and four to its right.
float bend_at(std::span<const float> profile, Index column) {
  const Index reach = std::min({Index{4}, column, std::ssize(profile) - 1 - column});
  return std::abs((profile[column - reach] + profile[column + reach]) / 2 - profile[column]);
}

std::vector<float> errors_of(std::span<const float> mean) {
  const Index columns = std::ssize(mean);
  std::vector<float> errors(columns);
  if (columns < 9) return errors;
  const float roughness = roughness_of(mean);
  std::vector<float> profile(columns);
  for (Index c = 0; c < columns; ++c) profile[c] = without_spike(mean, c, roughness);
  for (Index c = 0; c < columns; ++c) {
    // The wall of a tube around the axis makes a real peak, whose tip the median also clips. The
    // profile is straight around a faulty pixel but curved around a wall, so the wall is kept.
    const float error = mean[c] - smoothed(profile, c, roughness);
    if (bend_at(profile, c) <= std::max(3 * roughness, std::abs(error) / 2)) errors[c] = error;
  }
  return errors;
}

}  // namespace

void add(Queue& queue, const SurveyBatch& batch) {
  const Stack& in = batch.measured;
  queue.for_each({in.columns, in.rows.size(), 1},
                 kernels::SumViews{in, batch.values, batch.sums, batch.stride});
}

std::vector<float> steady_errors(std::span<const float> sums, const std::vector<bool>& stuck) {
  const Index columns = std::ssize(stuck);
  std::vector<float> measured(columns);
  for (Index c = 0; c < columns; ++c) measured[c] = stuck[c] ? NAN : sums[c] / sums[columns + c];
  std::vector<float> mean(columns);
  fill_bad_pixels(MeasuredRow<const float*, float>{measured.data(), nullptr, nullptr, int(columns)},
                  mean.data());
  return errors_of(mean);
}

}  // namespace conebeam::mean_view
