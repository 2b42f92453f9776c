#include "geometry/angles.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "conebeam/types.hpp"
#include "support/order_statistics.hpp"

namespace conebeam {
namespace {

/// Views closer than this, in degrees, are repeats of one another.
constexpr double same_angle = 1e-4;

/// If more intervals than this are long, they count as uneven steps and not as gaps.
constexpr Index most_gaps = 16;

/// An angle at which one or more views were taken, and the gap from it to the next.
struct DistinctAngle {
  double angle;
  double gap;
  int repeats;
};

/// The distinct angles in ascending order. If `places` is not empty, it receives the index of each
/// view's angle in the result.
std::vector<DistinctAngle> distinct_angles(std::span<const double> angles, double period,
                                           std::span<std::size_t> places = {}) {
  std::vector<std::pair<double, std::size_t>> sorted(angles.size());
  for (std::size_t k = 0; k < angles.size(); ++k) {
    // The shift makes an angle just short of a whole turn count as a repeat of zero.
    sorted[k] = {wrap(angles[k] + same_angle / 2, period) - same_angle / 2, k};
  }
  std::ranges::sort(sorted);

  std::vector<DistinctAngle> distinct;
  for (const auto& [angle, view] : sorted) {
    if (distinct.empty() || angle - distinct.back().angle > same_angle)
      distinct.push_back({angle, 0, 0});
    ++distinct.back().repeats;
    if (!places.empty()) places[view] = distinct.size() - 1;
  }
  for (std::size_t s = 0; s < distinct.size(); ++s) {
    const double next =
        s + 1 < distinct.size() ? distinct[s + 1].angle : distinct.front().angle + period;
    distinct[s].gap = next - distinct[s].angle;
  }
  return distinct;
}

std::size_t before_largest_gap(const std::vector<DistinctAngle>& distinct) {
  return std::ranges::max_element(distinct, {}, &DistinctAngle::gap) - distinct.begin();
}

}  // namespace

bool AngleSpread::is_open() const {
  return largest_gap > harmless_gap && largest_gap > 2.5 * second_gap;
}

double wrap(double angle, double period) {
  const double rest = angle - period * std::floor(angle / period);
  return rest < period ? rest : 0;
}

std::vector<double> unwrapped(std::span<const double> angles) {
  std::vector<double> result(angles.begin(), angles.end());
  for (std::size_t k = 1; k < result.size(); ++k) {
    result[k] = result[k - 1] + std::remainder(angles[k] - angles[k - 1], 360);
  }
  return result;
}

AngleSpread spread_of(std::span<const double> angles, double period) {
  const std::vector<DistinctAngle> distinct = distinct_angles(angles, period);
  std::vector<double> gaps(distinct.size());
  std::ranges::transform(distinct, gaps.begin(), &DistinctAngle::gap);
  std::ranges::sort(gaps, std::greater{});
  return {
      .start = wrap(distinct[(before_largest_gap(distinct) + 1) % distinct.size()].angle, period),
      .largest_gap = gaps.front(),
      .second_gap = gaps.size() > 1 ? gaps[1] : 0,
      .step = gaps[gaps.size() / 2]};
}

std::vector<AngleSpacing> spacings_of(std::span<const double> angles, double period) {
  std::vector<std::size_t> places(angles.size());
  const std::vector<DistinctAngle> distinct = distinct_angles(angles, period, places);
  std::vector<AngleSpacing> spacings(angles.size());
  std::ranges::transform(places, spacings.begin(), [&](std::size_t place) {
    const double before = (place > 0 ? distinct[place - 1] : distinct.back()).gap;
    return AngleSpacing{before, distinct[place].gap, distinct[place].repeats};
  });
  return spacings;
}

Sampling sampling_of(std::span<const double> angles, double period, double most_step) {
  const std::vector<DistinctAngle> distinct = distinct_angles(angles, period);
  std::vector<double> intervals(distinct.size());
  std::ranges::transform(distinct, intervals.begin(), &DistinctAngle::gap);
  // The median interval is misleading for random angles, and for turns that nearly repeat one
  // another. So the step is one of the longest intervals, which also limits the number of gaps.
  const Index count = std::ssize(intervals);
  const Index longer = std::min(std::clamp<Index>(count / 4, 1, most_gaps), count - 1);
  Sampling sampling{.step = std::min(value_at_rank(intervals, count - 1 - longer), most_step)};
  for (const auto& [angle, interval, repeats] : distinct) {
    if (sampling.is_gap(interval)) {
      sampling.gaps.push_back({angle, interval});
    } else {
      sampling.widest_step = std::max(sampling.widest_step, interval);
    }
  }
  return sampling;
}

}  // namespace conebeam
