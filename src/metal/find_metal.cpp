#include "metal/find_metal.hpp"

#include <tbb/blocked_range.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <cmath>

#include "metal/mask.hpp"
#include "metal/tissue.hpp"
#include "metal/trial.hpp"
#include "support/host.hpp"
#include "support/prompt_release.hpp"
#include "views/metal_estimate.hpp"
#include "views/starved_rays.hpp"

namespace conebeam {
namespace metal {
namespace {

/// The metal threshold in HU for a beam of 110 kV or more. Cortical bone, iodine and teeth stay a
/// fifth below it, and titanium is well above it.
constexpr double usual_threshold = 4500;

constexpr double largest_head = 35'000;  ///< The cross-section of the largest head, in mm².

/// The threshold in HU, given the attenuation of soft tissue in 1/mm. Above 0.0205/mm the beam is
/// soft, and at 80 kV enamel can pass 5000 HU.
double threshold_in_beam(double tissue) {
  return std::lerp(usual_threshold, 7000, std::clamp((tissue - 0.0205) / 0.002, 0.0, 1.0));
}

/// The fraction of their HU that teeth and implants keep despite scatter, as found in simulated
/// heads and pelvises. Scatter fills the shadows of dense objects, and the cupping measures it.
double share_left_by_scatter(double cupping) { return std::clamp(1.1 - 2 * cupping, 0.45, 1.0); }

/// The default threshold, in HU relative to `water`. If the scan's lengths are only assumed, the
/// tissue's attenuation says nothing about the beam's energy.
double threshold_for(Tissue tissue, double water, AssumedLengths assumed) {
  const bool true_scale =
      assumed == AssumedLengths::none || assumed == AssumedLengths::detector_distance;
  const bool is_soft_tissue = std::abs(std::log(tissue.level / water)) < std::log(tissue_spread);
  const double level = is_soft_tissue ? tissue.level : water;
  const bool is_trunk = tissue.cross_section > largest_head;  // A trunk has no teeth.
  const double clear = (true_scale && !is_trunk ? threshold_in_beam(level) : usual_threshold) *
                       share_left_by_scatter(tissue.cupping);
  const double noisy = 0.8 * clear + 6 * 1000 * tissue.noise / level;
  const double attenuation = level * (1 + std::max(clear, noisy) / 1000);
  return 100 * std::round(10 * (attenuation / water - 1));
}

/// Whether scatter has dimmed the densest metal so far that only parts of its rim would be found.
/// Interpolating across those parts alone would deform the metal.
bool is_hidden_by_scatter(const Volume& volume, Tissue tissue, float threshold) {
  constexpr float strong_cupping = 0.2F;
  constexpr float clear_contrast = 7;
  const float peak = std::ranges::max(volume.voxels);
  return tissue.cupping > strong_cupping && peak > threshold &&
         peak < clear_contrast * tissue.level;
}

/// Each round finds the metal down to half the attenuation that the previous round reached.
constexpr int most_rounds = 6;

/// The first prior has the streaks of linear interpolation in its bones. Each further prior is made
/// from views that were interpolated with the previous one, and has fewer streaks.
constexpr int refinements = 2;

/// The number of indices below `count` for which `passes` is true.
Index count_where(Index count, const auto& passes) {
  return tbb::parallel_reduce(
      tbb::blocked_range<Index>(0, count), Index{0},
      [&](const tbb::blocked_range<Index>& some, Index sum) {
        for (Index k = some.begin(); k < some.end(); ++k) sum += Index{passes(k)};
        return sum;
      },
      std::plus{});
}

/// The share of the rays through the object that have been replaced.
double share_replaced(std::span<const float> measured, std::span<const float> bridged,
                      float least) {
  const Index count = std::ssize(measured);
  const auto crosses = [&](Index k) { return measured[k] > least; };
  const Index replaced =
      count_where(count, [&](Index k) { return crosses(k) && bridged[k] != measured[k]; });
  return double(replaced) / double(std::max<Index>(count_where(count, crosses), 1));
}

FoundMetal search_trials(const Scan& scan, const MetalSearch& search, const FdkOptions& options) {
  TrialScan trial(with_starved_rays_darkest(scan), options);
  if (trial.obstacle()) return {.obstacle = trial.obstacle()};
  Volume volume = trial.reconstruct(trial.views());
  const Grid grid = volume.grid;
  FoundMetal found{.voxel = grid.voxel.x};
  Tissue tissue;
  Mask mask(grid);
  MetalEstimate estimate;
  // Streaks both hide and imitate faint metal. So each round removes only the densest remaining
  // metal, and the next round examines a volume without that metal's streaks.
  for (int round = 0;; ++round) {
    tissue = find_tissue(volume, trial.field_radius(), search.water);
    found.water = search.water.value_or(tissue.level);
    if (!(tissue.level > 0)) return {};
    found.threshold =
        search.threshold.value_or(threshold_for(tissue, found.water, scan.assumed_lengths));
    const auto threshold = float(found.water * (1 + found.threshold / 1000));
    if (round == 0 && !search.threshold && !options.corrections.auto_scatter &&
        is_hidden_by_scatter(volume, tissue, threshold)) {
      return {.obstacle = "strong scatter fills its shadows and hides its outline",
              .cure = "add --scatter auto"};
    }
    if (round == most_rounds || !mask.add_densest(volume.voxels, threshold)) break;

    volume = {};
    estimate.distance = std::make_shared<Volume>(mask.distances());
    const std::span<const float> bridged = trial.bridged(estimate);
    found.share_of_rays =
        share_replaced(trial.views(), bridged, float(10 * found.water * grid.voxel.x));
    volume = trial.reconstruct(bridged);
  }
  if (!estimate.distance) return found;
  if (trial.cuts_off(mask.reach())) {
    return {.obstacle = "some of it lies too far outside the field of view"};
  }

  found.pieces = mask.count_pieces();
  found.volume = double(mask.voxels()) * grid.voxel.x * grid.voxel.y * grid.voxel.z;
  const Index in_object =
      count_where(grid.voxels(), [&](Index k) { return volume.voxels[k] > 0.5 * found.water; });
  found.share_of_object = double(mask.voxels()) / double(std::max(in_object, mask.voxels()));

  for (int pass = 0;; ++pass) {
    flatten(volume, tissue.level);
    estimate.prior = std::make_shared<Volume>(std::move(volume));
    if (pass == refinements) break;
    volume = trial.reconstruct(trial.bridged(estimate));
  }
  found.estimate = std::make_shared<MetalEstimate>(std::move(estimate));
  return found;
}

}  // namespace
}  // namespace metal

FoundMetal find_metal(const Scan& scan, const MetalSearch& search, const FdkOptions& options) {
  const PromptRelease release;  // Each round frees a volume, and makes another.
  FoundMetal found;
  with_threads(thread_count(options.threads),
               [&] { found = metal::search_trials(scan, search, options); });
  return found;
}

}  // namespace conebeam
