// Pixels whose readings cannot be corrected.

#include <algorithm>

#include "support/order_statistics.hpp"
#include "views/stripes/stripes.hpp"

namespace conebeam::stripes {
namespace {

/// The columns on either side of a run that try_interpolating() examines.
constexpr Index margin = 3;

/// The sum of the squared second differences.
float unevenness(const Profile& profile) {
  float sum = 0;
  for (Index c = 1; c + 1 < length(profile); ++c) {
    const float bent = 2 * profile[c] - profile[c - 1] - profile[c + 1];
    sum += bent * bent;
  }
  return sum;
}

/// How much smoother some columns and their neighbours become if those columns are interpolated.
struct InterpolationTest {
  float gain;  ///< The drop in unevenness that at least `least_blocks` blocks reach.
  float left;  ///< The largest remaining unevenness, ignoring the roughest fifth of the blocks.
};

InterpolationTest try_interpolating(const Sinogram& sinogram, Range run) {
  std::vector<bool> missing(run.size() + 2 * margin);
  std::fill_n(missing.begin() + margin, run.size(), true);
  std::vector<float> gains;
  std::vector<float> lefts;
  for (const Profile& mean : sinogram.means) {
    Profile near = part_of(mean, {run.begin - margin, run.end + margin});
    const float before = unevenness(near);
    bridge(near, missing);
    // Interpolation smooths a step too, but the line then runs at another slope than its flanks.
    const Index last = length(near) - 1;
    const float flanks = (near[margin - 1] - near[0] + near[last] - near[last - margin + 1]) /
                         float(2 * (margin - 1));
    const float step = float(run.size() + 1) * (near[margin] - near[margin - 1] - flanks);
    lefts.push_back(unevenness(near) + step * step);
    gains.push_back(before - lefts.back());
  }
  std::ranges::sort(gains, std::greater());
  std::ranges::sort(lefts, std::greater());
  return {gains[std::min(least_blocks, sinogram.blocks()) - 1], lefts[lefts.size() / 5]};
}

/// The noise's roughness in the quieter pixels: the lower quartile. Saturated pixels have no noise,
/// and are left out.
float noise_floor(const Profile& roughness) {
  Profile live = roughness[roughness > 0.0F];
  return live.size() == 0 ? 0 : value_at_rank(live, length(live) / 4);
}

void mark_faulty(Range run, Sinogram& sinogram) {
  std::fill_n(sinogram.faulty.begin() + run.begin, run.size(), true);
  for (Profile& block : sinogram.means) bridge(block, sinogram.faulty);
}

}  // namespace

void find_stuck_pixels(Sinogram& sinogram) {
  const Profile usual = median_across(sinogram.roughness);
  const Profile nearby = running_median(usual, 24);
  const auto is_still = [&](Index c) { return 5 * usual[c] + negligible < nearby[c]; };
  for (Range run{margin, margin}; run.begin + margin < sinogram.columns(); run.begin = ++run.end) {
    while (run.end + margin < sinogram.columns() && is_still(run.end)) ++run.end;
    if (run.empty()) continue;
    // Air that saturates the detector is constant too, but it matches its neighbours.
    const InterpolationTest trial = try_interpolating(sinogram, run);
    if (trial.gain > 3 * trial.left) mark_faulty(run, sinogram);
  }
}

void find_flickering_pixels(Sinogram& sinogram) {
  const Profile usual = median_across(sinogram.roughness);
  Profile mean(usual.size());
  for (const Profile& block : sinogram.roughness) mean += block / float(sinogram.blocks());
  // A dense wall or wire that is concentric with the axis is noisy too, but on both sides of it.
  const Profile expected =
      larger(running_median(mean, 4), sinogram.mirror.image_of(running_max(mean, 1)));
  // With no noise to compare with, a passing edge could look like a flicker.
  const float floor = noise_floor(usual);
  const float factor = floor > 5e-4F ? 2 : 10;
  for (Index c = 0; c < sinogram.columns(); ++c) {
    const Range run{c, c + 1};
    if (mean[c] > factor * std::max(expected[c], floor) + 100 * negligible &&
        !sinogram.may_be_wall(run)) {
      mark_faulty(run, sinogram);
    }
  }
}

void find_erratic_pixels(Sinogram& sinogram) {
  constexpr Index widest = 3;
  Profiles squares;
  for (const Profile& mean : sinogram.means) {
    const Profile bent = second_difference(mean, 1);
    squares.emplace_back(bent * bent);
  }
  squares = sorted_across(std::move(squares));
  const Profile& high = squares[squares.size() - least_blocks];
  // In saturated air, a pixel that only sometimes shows noise would stand out, so there is a floor.
  const float floor = noise_floor(median_across(sinogram.roughness)) / 2 + 100 * negligible;
  const Profile least_gain = 50.0F * running_median(squares[squares.size() / 2], 8) + floor * floor;
  const Profile mirrored = sinogram.mirror.image_of(running_max(high, 1));

  for (Index width = 1; width <= widest; ++width) {
    for (Index first = margin; first + width + margin <= sinogram.columns(); ++first) {
      const Range run{first, first + width};
      const auto stands_out = [&](Index c) { return high[c] > least_gain[first]; };
      if (!stands_out(run.begin) && !stands_out(run.end - 1)) continue;
      const auto [gain, left] = try_interpolating(sinogram, run);
      const bool is_concentric =
          part_of(mirrored, run).sum() > 0.3F * gain || sinogram.may_be_wall(run);
      if (gain < least_gain[first] || left > 0.1F * gain || is_concentric) continue;
      mark_faulty(run, sinogram);
    }
  }
}

}  // namespace conebeam::stripes
