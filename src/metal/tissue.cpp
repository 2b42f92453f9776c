#include "metal/tissue.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

namespace conebeam::metal {
namespace {

constexpr double clinical_water = 0.02;  ///< In 1/mm.

/// A weighted mode. It finds the run of sorted values, all within 25% of the first, that has the
/// largest total weight, and returns that run's median.
float weighted_mode(std::span<const float> sorted, const auto& weight_of) {
  constexpr float window = 1.25F;
  float best = 0;
  double most = 0;
  double sum = 0;
  for (std::size_t first = 0, end = 0; first < sorted.size(); sum -= weight_of(sorted[first++])) {
    while (end < sorted.size() && sorted[end] <= window * sorted[first]) {
      sum += weight_of(sorted[end++]);
    }
    if (sum <= most) continue;
    most = sum;
    best = sorted[std::midpoint(first, end - 1)];
  }
  return best;
}

/// Small squares of voxels from all over a volume. Their means suppress noise and fine streaks.
struct Patches {
  static constexpr Index side = 3;

  Patches(const Volume& volume, double radius) {
    constexpr Index most = Index{1} << 16;
    const Grid& grid = volume.grid;
    const Index width = grid.size[0];
    // A step that has no factor in common with a row visits every column.
    Index step = std::max<Index>(grid.voxels() / most, 1);
    while (std::gcd(step, width) > 1) ++step;
    for (Index k = 0; k < grid.voxels(); k += step) {
      const Index x = k % width;
      const Index y = k / width % grid.size[1];
      if (x + side > width || y + side > grid.size[1]) continue;
      const double from_axis =
          std::hypot(double(2 * x + side - width), double(2 * y + side - grid.size[1])) / 2;
      if (from_axis * grid.voxel.x > radius) continue;
      ++count;
      float sum = 0;
      for (Index row = 0; row < side; ++row) {
        sum = std::accumulate(&volume.voxels[k + row * width],
                              &volume.voxels[k + row * width] + side, sum);
      }
      if (!(sum > 0)) continue;
      means.push_back(sum / float(side * side));
      if (from_axis * grid.voxel.x < 0.3 * radius) central.push_back(means.back());
      spreads.push_back({means.back(), std::abs(volume.voxels[k] - volume.voxels[k + side - 1])});
    }
    std::ranges::sort(means);
  }

  struct Spread {
    float mean;
    float difference;  ///< The absolute difference between two corners.
  };

  Index count = 0;
  std::vector<float> means;    ///< The positive means, sorted.
  std::vector<float> central;  ///< The positive means of the patches near the axis.
  std::vector<Spread> spreads;
};

/// Computes Tissue::cupping. It is 0 if there is too little soft tissue near the axis to tell.
float cupping_of(std::vector<float> central, float level) {
  const Index all = std::ssize(central);
  std::erase_if(central, [&](float mean) { return mean < 0.5F * level || mean > 1.3F * level; });
  if (std::ssize(central) <= all / 2) return 0;
  const auto median = central.begin() + std::ssize(central) / 2;
  std::ranges::nth_element(central, median);
  return 1 - *median / level;
}

}  // namespace

Tissue find_tissue(const Volume& volume, double radius, std::optional<double> water) {
  Patches patches(volume, radius);
  if (patches.means.empty()) return {};
  // Weighted by volume, the mode could be air or lung, and weighted by mass, a large implant. So
  // the mode by mass only sets what is too faint to count, and the rest is weighted by √value.
  const float massive = weighted_mode(patches.means, [](float value) { return value; });
  const std::span<const float> solid(std::ranges::lower_bound(patches.means, massive / 40),
                                     patches.means.end());
  float level = weighted_mode(solid, [](float value) { return std::sqrt(value); });

  // In a chest, the mode can still be lung, so values near water's are tried too.
  const double expected = water.value_or(clinical_water);
  const std::span<const float> watery(
      std::ranges::lower_bound(solid, float(expected / tissue_spread)),
      std::ranges::upper_bound(solid, float(expected * tissue_spread)));
  if ((water || level < expected / tissue_spread) && watery.size() > solid.size() / 10) {
    level = weighted_mode(watery, [](float /*value*/) { return 1.0F; });
  }

  const Index covered = patches.means.end() - std::ranges::lower_bound(patches.means, level / 2);
  const double area = std::numbers::pi * radius * radius * double(covered) / double(patches.count);

  // The median of |a − b| is 0.954 σ for independent Gaussian noise.
  std::erase_if(patches.spreads, [&](Patches::Spread patch) { return patch.mean < level; });
  const auto median = patches.spreads.begin() + std::ssize(patches.spreads) / 2;
  std::ranges::nth_element(patches.spreads, median, {}, &Patches::Spread::difference);
  return {level, median->difference / 0.954F, cupping_of(std::move(patches.central), level), area};
}

void flatten(Volume& volume, float level) {
  // These are fractions of the level. Each class fades into the next, as a step would draw streaks.
  constexpr float most_air = 0.1F;
  constexpr float least_tissue = 0.7F;
  constexpr float most_tissue = 1.3F;
  constexpr float fade = 0.2F;
  const auto beyond = [](float excess) { return std::clamp(excess / fade, 0.0F, 1.0F); };
  // The back-projection, the filter and the later forward projection each blur an edge. Their
  // variances add up to about 0.6 voxels². Subtracting half of that times the Laplacian undoes the
  // blur.
  constexpr float sharpening = 0.3F;

  const Index width = volume.grid.size[0];
  const Index height = volume.grid.size[1];
  tbb::parallel_for(Index{0}, volume.grid.size[2], [&](Index z) {
    const auto slice = std::span(volume.voxels).subspan(z * width * height, width * height);
    std::vector<float> shares(slice.size());
    std::ranges::transform(slice, shares.begin(), [&](float value) { return value / level; });
    for (Index y = 1; y + 1 < height; ++y) {
      for (Index k = y * width + 1; k < (y + 1) * width - 1; ++k) {
        const float own = shares[k];
        float low = own;
        float high = own;
        float laplacian = 0;
        for (const float other :
             {shares[k - 1], shares[k + 1], shares[k - width], shares[k + width]}) {
          low = std::min(low, other);
          high = std::max(high, other);
          laplacian += other - own;
        }
        // A voxel beside bone or air keeps its value too, so that their edges stay where they are.
        const float kept = beyond(std::max(high - most_tissue, least_tissue - low));
        const float sharp = own - sharpening * laplacian;
        slice[k] = level * beyond(high - most_air) * (1 + kept * (sharp - 1));
      }
    }
  });
}

}  // namespace conebeam::metal
