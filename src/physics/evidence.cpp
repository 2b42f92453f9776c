#include "physics/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "calibrate/sampling.hpp"

namespace conebeam::physics {
namespace {

using calibration::quantile;

void compare_signals(std::span<const RaySignals> rays, ScatterEvidence& evidence) {
  std::vector<float> ratios;
  std::vector<float> shares;
  for (const auto& [measured, scatter, primary, view] : rays) {
    ratios.push_back(scatter / primary);
    shares.push_back(scatter / measured);
  }
  if (ratios.empty()) return;
  evidence.median_scatter_to_primary = quantile(ratios, 0.5);
  evidence.high_scatter_to_primary = quantile(std::move(ratios), 0.99);
  evidence.high_scatter_fraction = quantile(std::move(shares), 0.99);
}

/// Measures the cupping that remains. Scatter lowers the core of a body more than its rim, and
/// subtracting too much scatter does the opposite.
void compare_core_and_rim(const Volume& plain, const Volume& corrected, ScatterEvidence& evidence) {
  constexpr float least_density = 0.7F;
  const std::vector<float>& density = corrected.voxels;
  std::vector<float> solid;
  std::ranges::copy_if(density, std::back_inserter(solid),
                       [](float value) { return value > least_density; });
  if (solid.empty()) return;
  const float usual = quantile(std::move(solid), 0.5);

  // Only voxels of the main material are used, and only those whose neighbours two and three voxels
  // away in the slice have nearly the same density.
  struct Voxel {
    float rise;
    float density;
  };
  std::vector<Voxel> voxels;
  const Index width = corrected.grid.size[0];
  for (Index k = 3 * width; k + 3 * width < std::ssize(density); ++k) {
    const auto is_alike = [&](Index step) {
      return std::abs(density[k + step] - density[k]) < 0.08F * usual &&
             std::abs(density[k - step] - density[k]) < 0.08F * usual;
    };
    if (std::abs(density[k] - usual) < 0.3F * usual &&
        std::ranges::all_of(std::array<Index, 4>{2, 3, 2 * width, 3 * width}, is_alike)) {
      voxels.push_back({density[k] - plain.voxels[k], density[k]});
    }
  }
  const Index quarter = std::ssize(voxels) / 4;
  if (quarter < 16) return;
  std::ranges::sort(voxels, {}, &Voxel::rise);
  const auto median = [&](Index first) {
    const auto some = std::span(voxels).subspan(first, quarter);
    std::ranges::nth_element(some, some.begin() + quarter / 2, {}, &Voxel::density);
    return some[quarter / 2].density;
  };
  evidence.rim_density = median(0);
  evidence.core_density = median(std::ssize(voxels) - quarter);
}

double metal_share_of(const Volume& body) {
  constexpr float densest_bone = 4;
  double all = 0;
  double metal = 0;
  for (const float density : body.voxels) {
    all += density;
    if (density > densest_bone) metal += density;
  }
  return all > 0 ? metal / all : 0;
}

}  // namespace

ScatterEvidence scatter_evidence(std::span<const RaySignals> rays, const Volume& plain,
                                 const Volume& corrected) {
  ScatterEvidence evidence{.metal_share = metal_share_of(plain)};
  compare_signals(rays, evidence);
  compare_core_and_rim(plain, corrected, evidence);
  return evidence;
}

}  // namespace conebeam::physics
