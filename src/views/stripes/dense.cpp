// Weak stripes that lie side by side. The blocks are split into scales by the undecimated B-spline
// wavelet (Starck and Murtagh, Astronomical Image and Data Analysis, 2002). At each scale, a
// Wiener filter takes the share
//
//     stripes' variance / (stripes' variance + object's variance)
//
// of what the blocks have in common. Both variances are measured, so there is no width to choose.

#include <algorithm>
#include <cmath>

#include "views/stripes/stripes.hpp"

namespace conebeam::stripes {
namespace {

constexpr float tiny_variance = 1e-2F * negligible * negligible;

/// A safety factor on the object's variance, applied before any variance is attributed to stripes.
constexpr float safety_factor = 1.5F;

Profile squared(const Profile& profile) { return profile * profile; }
Profile positive_part(const Profile& profile) { return larger(profile, Profile(profile.size())); }

/// One wavelet scale: the blocks' details that are about `size` columns wide.
struct Scale {
  Index size;
  Profile steady;   ///< The part that the blocks have in common.
  Profiles moving;  ///< The remainder of each block.
  Profile spread;   ///< The variance of those remainders.
  /// The variance that the moving object and the noise leave in `steady`.
  Profile steady_variance;
  Profile level;  ///< The variance of the dense stripes.
};

/// Subtracts the details of one wavelet scale from the blocks, and returns those details.
Profiles split_details(Profiles& blocks, Index size) {
  Profiles details;
  for (Profile& block : blocks) {
    // The detail is the block minus its smoothing by the kernel (1, 4, 6, 4, 1) / 16.
    block -= details.emplace_back(second_difference(block, size) / 4.0F +
                                  second_difference(block, 2 * size) / 16.0F);
  }
  return details;
}

Scale scale_of(Profiles details, Index size) {
  // A block counts for less where an edge of the object crosses it.
  const Profile middle = median_across(details);
  Profiles weights;
  for (const Profile& detail : details) {
    weights.push_back(running_mean(squared(detail - middle), 2 * size));
  }
  const Profile usual = median_across(weights) + tiny_variance;
  const Profile zeros(middle.size());
  Profile total = zeros;
  for (Profile& weight : weights) total += weight = usual / (weight + usual);

  Scale scale{size, zeros, std::move(details), zeros};
  for (std::size_t k = 0; k < weights.size(); ++k) {
    scale.steady += (weights[k] /= total) * scale.moving[k];
  }
  Profile share_of_one = zeros;
  Profile change = zeros;
  Profile change_weight = zeros;
  for (std::size_t k = 0; k < weights.size(); ++k) {
    scale.moving[k] -= scale.steady;
    scale.spread += weights[k] * squared(scale.moving[k]);
    share_of_one += squared(weights[k]);
    if (k == 0) continue;
    const Profile weight = smaller(weights[k], weights[k - 1]);
    change += weight * squared(scale.moving[k] - scale.moving[k - 1]);
    change_weight += weight;
  }
  scale.spread = running_mean(scale.spread, 2 * size) + tiny_variance;
  // If neighbouring blocks have the correlation ρ, their mean varies (1 + ρ) / (1 − ρ) times as
  // much as that of independent ones.
  Profile unlike = running_mean(change / change_weight, 2 * size) / (2.0F * scale.spread);
  for (float& one_less_rho : unlike) one_less_rho = std::clamp(one_less_rho, 0.05F, 1.0F);
  scale.steady_variance = scale.spread * share_of_one * (2.0F - unlike) / unlike;
  return scale;
}

/// The stripes' variance, from what differs between the two sides of the axis.
Profile level_of(const Scale& scale, const Sinogram& sinogram) {
  Profile asymmetry = std::abs(scale.steady - sinogram.mirror.image_of(scale.steady));
  for (Index c = 0; c < length(asymmetry); ++c) {
    if (sinogram.mirror.sees(c, length(asymmetry))) asymmetry[c] /= std::sqrt(2.0F);
  }
  const Index reach = 32 + 16 * scale.size;
  return positive_part(
      squared(sinogram.sensitivity * sigma_per_median * running_median(asymmetry, reach)) -
      safety_factor * running_median(scale.steady_variance, reach));
}

/// An upper bound on the stripes' variance at the scale after the `finer` ones. At coarse scales,
/// the object has few details to measure, and an asymmetric object would pass for stripes. But the
/// stripes' variance grows with the scale only up to the detector's blur, and falls beyond it.
Profile highest_level(std::span<const Scale> finer) {
  const Profile& last = finer.back().level;
  if (finer.size() < 3) return (finer.size() == 1 ? 9.0F : 2.25F) * last;
  Profile growth = 1.3F * last / (finer[finer.size() - 2].level + tiny_variance);
  for (float& factor : growth) factor = std::clamp(factor, 0.6F, 2.25F);
  return growth * last;
}

/// Subtracts the stripes' slow changes along the orbit. `real` is the variance of the object's
/// features that are concentric with the axis.
void remove_drift(const Scale& scale, const Profile& real, Sinogram& sinogram) {
  const Index blocks = sinogram.blocks();
  Profiles slow = scale.moving;
  for (int pass = 0; pass < 3; ++pass) {
    const Profiles before = slow;
    for (Index k = 0; k < blocks; ++k) {
      const Profile& last = before[std::max<Index>(k - 1, 0)];
      slow[k] = (last + 2.0F * before[k] + before[std::min(k + 1, blocks - 1)]) / 4.0F;
    }
  }
  Profile slow_variance(real.size());
  Profile chance(real.size());
  for (Index k = 0; k < blocks; ++k) {
    slow_variance += squared(slow[k]) / float(blocks);
    chance += squared(scale.moving[k] - slow[k]) / float(blocks);
  }
  // Of values that are independent from block to block, the slow part has a third of the variance
  // of the rest.
  chance = running_mean(chance, 2 * scale.size) / 3.0F;
  slow_variance = running_median(slow_variance, 16);

  // Stripes are assumed to drift by a third of their size. At the two finest scales, the object
  // does not stay in place from block to block, so a larger drift can be measured from the data.
  Profile drift = 0.1F * scale.level;
  if (scale.size <= 2) {
    drift = larger(drift, smaller(slow_variance - 2.0F * running_median(chance, 16), scale.level));
  }
  for (Index k = 0; k < blocks; ++k) {
    const Profile edges =
        positive_part(running_mean(squared(slow[k]), 2 * scale.size) - 4.0F * slow_variance);
    sinogram.means[k] -= slow[k] * drift / (drift + chance + 4.0F * edges + real + tiny_variance);
  }
}

/// What is left of a scale once its stripes have gone.
struct ScaleResidual {
  Profile size;
  Profile real;  ///< The variance of what stands out as steady, and belongs to the object.
};

ScaleResidual remove_scale(const Scale& scale, const ScaleResidual& coarser, Sinogram& sinogram) {
  const Profile size = std::abs(scale.steady);
  const Profile peaks = running_max(size, scale.size);
  const Profile parents = running_max(coarser.size, 2 * scale.size);
  const Profile across = sinogram.mirror.image_of(running_max(size, 2 * scale.size + 3));
  Profile stripes = positive_part(running_mean(
      squared(sinogram.sensitivity * scale.steady) - safety_factor * scale.steady_variance,
      4 * scale.size + 2));
  Profile real(size.size());
  for (Index c = 0; c < length(size); ++c) {
    // A detail far above the dense stripes belongs to the object, unless it is narrow and isolated.
    // An edge of the object continues into the coarser scales, and a concentric edge has a mirror
    // image.
    const bool lone = scale.size <= 4 && peaks[c] > 1.5F * parents[c] &&
                      sinogram.mirror.sees(c, length(size)) && across[c] < 0.5F * peaks[c];
    if (lone) continue;
    stripes[c] = std::min(stripes[c], 2 * scale.level[c]);
    // Less evidence is needed where the coarser scale has shown the object already.
    const float variance = size[c] * size[c];
    const bool expected = coarser.real[c] > variance / 2 && variance > 5 * scale.level[c];
    if (expected || variance > 16 * (scale.level[c] + scale.steady_variance[c])) real[c] = variance;
  }
  real = running_max(real, scale.size);
  const Profile taken = scale.steady * stripes / (stripes + scale.steady_variance + real);
  for (Profile& mean : sinogram.means) mean -= taken;
  if (scale.size <= 8) remove_drift(scale, real, sinogram);
  return {std::sqrt(squared(scale.steady - taken) + scale.spread), real};
}

}  // namespace

void remove_dense_stripes(Sinogram& sinogram) {
  constexpr Index coarsest = 32;
  std::vector<Scale> scales;
  Profiles smooth = sinogram.means;
  for (Index size = 1; size <= coarsest && 6 * size <= sinogram.columns(); size *= 2) {
    Scale scale = scale_of(split_details(smooth, size), size);
    scale.level = level_of(scale, sinogram);
    if (size > 1) scale.level = smaller(scale.level, highest_level(scales));
    scales.push_back(std::move(scale));
  }
  const Scale& top = scales.back();
  ScaleResidual kept{std::sqrt(squared(top.steady) + top.spread), Profile(sinogram.columns())};
  for (std::size_t k = scales.size() - 1; k-- > 0;) kept = remove_scale(scales[k], kept, sinogram);
}

}  // namespace conebeam::stripes
