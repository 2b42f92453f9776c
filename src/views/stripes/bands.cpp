// Strong stripes, or bands, which are found one by one. Each search proposes a shape. The shape is
// subtracted only if it explains the profile's second differences around it, and if it has no
// mirror image on the other side of the axis.

#include <algorithm>
#include <cmath>
#include <functional>

#include "views/stripes/stripes.hpp"

namespace conebeam::stripes {
namespace {

/// The columns of zeros on either side of a band with sharp edges.
constexpr Index band_margin = 5;

/// A proposed stripe. Its heights are padded with zeros at both ends, as far as any test looks.
struct StripeShape {
  Range columns;
  Profile heights;
};

float dot(const Profile& a, const Profile& b) { return (a * b).sum(); }

void take_out(const StripeShape& band, float share, Profile& profile) {
  profile[std::slice(band.columns.begin, band.columns.size(), 1)] -= Profile(share * band.heights);
}

void take_out(const StripeShape& band, const Profile& shares, Sinogram& sinogram) {
  for (Index k = 0; k < sinogram.blocks(); ++k) take_out(band, shares[k], sinogram.means[k]);
  sinogram.tallest_band =
      std::max(sinogram.tallest_band, std::abs(shares).max() * std::abs(band.heights).max());
}

/// The second differences of a band, and those of each block near the band's edges. The object's
/// own curvature inside a wide band is left out.
struct SecondDifferences {
  SecondDifferences(const StripeShape& band, const Sinogram& sinogram, Index lag)
      : own(second_difference(band.heights, lag)) {
    const Profile size = running_max(std::abs(own), 1);
    Profile near(own.size());
    near[size > 0.02F * size.max()] = 1;
    for (const Profile& mean : sinogram.means) {
      blocks.emplace_back(near * second_difference(part_of(mean, band.columns), lag));
    }
    own *= near;
  }

  /// The relative misfit |seen − share · own|² / |own|².
  [[nodiscard]] float misfit(const Profile& seen, float share) const {
    const Profile left = seen - share * own;
    return dot(left, left) / dot(own, own);
  }

  Profile own;
  Profiles blocks;
};

/// The largest multiple of a band's second differences, `bends`, that `profile` shows at their
/// mirror image. The mirror image may be off by up to `slack` columns.
float share_in_mirror(const Profile& bends, Index first, const Profile& profile,
                      const Mirror& mirror, double slack) {
  float most = 0;
  for (const double step : {-1.0, -0.75, -0.5, -0.25, 0.0, 0.25, 0.5, 0.75, 1.0}) {
    float sum = 0;
    for (Index c = 0; c < length(bends); ++c) {
      sum += bends[c] * mirror.at(profile, double(first + c) + step * slack);
    }
    most = std::max(most, sum / dot(bends, bends));
  }
  return most;
}

/// Whether the band also appears on the other side of the axis, and so belongs to an object that is
/// concentric with the axis. `shares` is the band's amplitude in each block.
bool is_concentric(const StripeShape& band, const Profile& shares, const Sinogram& sinogram) {
  const Range inside{band.columns.begin + band_margin, band.columns.end - band_margin};
  if (inside.size() <= 12 && sinogram.may_be_wall(inside)) return true;
  Profile seen(sinogram.columns());
  for (Index k = 0; k < sinogram.blocks(); ++k) seen += shares[k] * sinogram.means[k];
  return share_in_mirror(second_difference(band.heights, 2), band.columns.begin,
                         second_difference(seen, 2), sinogram.mirror,
                         2) > 0.7F * dot(shares, shares);
}

/// For each block, the step from each column to the next, minus the median step nearby.
Profiles jumps_of(const Sinogram& sinogram) {
  Profiles jumps;
  for (const Profile& mean : sinogram.means) {
    const Profile steps = shifted(mean, 1) - mean;
    jumps.emplace_back(steps - running_median(steps, 3));
  }
  return jumps;
}

/// Each column's median absolute deviation from `middle`, over the blocks.
Profile spread_about(const Profile& middle, Profiles blocks) {
  for (Profile& block : blocks) block = std::abs(block - middle);
  return median_across(std::move(blocks));
}

/// The band that some edges enclose, if their jumps add up to about zero.
std::optional<StripeShape> band_between(std::span<const Range> edges, const Profile& jumps) {
  const Range inside{edges.front().begin, edges.back().end};
  Profile levels(inside.size());
  for (const Range edge : edges) {
    for (Index c = edge.begin; c < edge.end; ++c) levels[c - inside.begin] = jumps[c];
  }
  for (Index c = 1; c < inside.size(); ++c) levels[c] += levels[c - 1];
  const float gap = levels[inside.size() - 1];
  if (std::abs(gap) > 0.35F * std::abs(levels).max()) return {};

  const Range columns =
      overlap({inside.begin - band_margin, inside.end + band_margin}, {0, length(jumps)});
  StripeShape band{columns, Profile(columns.size())};
  for (Index c = 1; c < inside.size(); ++c) {
    band.heights[inside.begin + c - columns.begin] =
        levels[c - 1] - gap * float(c) / float(inside.size());
  }
  return band;
}

/// Proposes to `take` the bands between the jumps that exceed `least`, the narrowest first. `take`
/// returns whether it subtracted the band, whose edges are then not used again.
void propose_bands(const Profile& jumps, const Profile& least,
                   const std::function<bool(const StripeShape&)>& take) {
  constexpr Index most_edges_apart = 6;
  constexpr Index widest_uneven = 6;
  std::vector<Range> edges;
  for (Index c = 0; c + 1 < length(jumps); ++c) {
    if (std::abs(jumps[c]) <= least[c]) continue;
    const bool continues = !edges.empty() && edges.back().end == c && jumps[c] * jumps[c - 1] > 0;
    if (!continues) edges.push_back({c, c});
    edges.back().end = c + 1;
  }
  const auto offer = [&](std::span<const Range> some) {
    const std::optional<StripeShape> band = band_between(some, jumps);
    return band && take(*band);
  };
  const Index widest = std::max<Index>(length(jumps) / 6, 8);
  for (Index apart = 1; apart <= most_edges_apart; ++apart) {
    for (Index k = 0; k + apart < std::ssize(edges); ++k) {
      const auto all = std::span(edges).subspan(k, apart + 1);
      const Index width = all.back().end - all.front().begin;
      if (all.front().empty() || all.back().empty() || width > widest) continue;
      if (offer(std::array{all.front(), all.back()})) {
        all.front().end = all.front().begin;
        all.back().end = all.back().begin;
      } else if (apart > 1 && width <= widest_uneven && offer(all)) {
        for (Range& edge : all) edge.end = edge.begin;
      }
    }
  }
}

/// A Gaussian of height 1.
StripeShape bell(double middle, double sigma, Index margin, Index columns) {
  const auto reach = Index(3 * sigma) + margin + 1;
  const Range range = overlap({Index(middle) - reach, Index(middle) + reach + 1}, {0, columns});
  StripeShape band{range, Profile(range.size())};
  for (Index c = range.begin; c < range.end; ++c) {
    band.heights[c - range.begin] =
        float(std::exp(-0.5 * std::pow((double(c) - middle) / sigma, 2)));
  }
  return band;
}

/// The Gaussian near a column that best fits the second differences `bends`. The result is empty
/// unless the relative misfit is below a tenth.
std::optional<StripeShape> best_gaussian(const Profile& bends, Index lag, Index column) {
  std::optional<StripeShape> best;
  float least_misfit = 0.1F;
  for (const double sigma : {0.5, 0.7, 1.0, 1.4, 2.0}) {
    for (const double offset : {-0.25, 0.0, 0.25}) {
      StripeShape band =
          bell(double(column) + offset * double(lag), sigma * double(lag), lag, length(bends));
      const Profile own = second_difference(band.heights, lag);
      const Profile seen = part_of(bends, band.columns);
      const float height = dot(seen, own) / dot(own, own);
      const float misfit = dot(seen, seen) / (height * dot(seen, own)) - 1;
      if (!(misfit < least_misfit)) continue;
      least_misfit = misfit;
      band.heights *= height;
      best = std::move(band);
    }
  }
  return best;
}

}  // namespace

void remove_sharp_bands(Sinogram& sinogram) {
  const Profiles jumps = jumps_of(sinogram);
  const Profile steady = median_across(jumps);
  const Profile least = larger(3.5F * sigma_per_median * running_median(std::abs(steady), 32),
                               1.5F * spread_about(steady, jumps));
  const Profile in_all(1.0F, sinogram.blocks());
  propose_bands(steady, least / sinogram.sensitivity + 10 * negligible,
                [&](const StripeShape& band) {
                  const auto misfit = [&](Index lag) {
                    const SecondDifferences bends(band, sinogram, lag);
                    return bends.misfit(median_across(bends.blocks), 1);
                  };
                  // The longer lag reveals the tip of a broader peak, or the gap between two narrow
                  // stripes. It also reaches a narrow stripe's neighbours, so its limit is relaxed
                  // if the fit at lag 1 is close.
                  const float fine = misfit(1);
                  const bool narrow = band.columns.size() <= 4 + 2 * band_margin;
                  if (fine > 0.3F || misfit(3) > (narrow && fine < 0.1F ? 1.5F : 0.3F))
                    return false;
                  if (is_concentric(band, in_all, sinogram)) return false;
                  take_out(band, in_all, sinogram);
                  return true;
                });
}

void remove_soft_bands(Sinogram& sinogram) {
  for (const Index lag : {2, 4}) {
    Profiles bends;
    for (const Profile& mean : sinogram.means) bends.push_back(second_difference(mean, lag));
    const Profile steady = median_across(bends);
    const Profile size = std::abs(steady);
    const Profile peaks = running_max(size, 2 * lag);
    const Profile least = larger(3 * sigma_per_median * running_median(size, 32),
                                 2.0F * running_mean(spread_about(steady, bends), lag));
    for (Index c = 0; c < sinogram.columns(); ++c) {
      if (size[c] < peaks[c] || size[c] <= least[c] / sinogram.sensitivity + 10 * negligible)
        continue;
      // A thin wall's shadow resembles a Gaussian, so only the mirror image can tell the two apart.
      if (!sinogram.mirror.sees(c, sinogram.columns())) continue;
      const std::optional<StripeShape> band = best_gaussian(steady, lag, c);
      if (band && share_in_mirror(second_difference(band->heights, lag), band->columns.begin,
                                  steady, sinogram.mirror, double(lag)) < 0.5F) {
        take_out(*band, Profile(1.0F, sinogram.blocks()), sinogram);
      }
    }
  }
}

void remove_partial_bands(Sinogram& sinogram) {
  const Profiles jumps = jumps_of(sinogram);
  const Profile usual = running_median(spread_about(Profile(sinogram.columns()), jumps), 8);
  const Profile least = 3.5F * sigma_per_median / sinogram.sensitivity * usual + 100 * negligible;
  const auto take = [&](const StripeShape& band) {
    const SecondDifferences fine(band, sinogram, 1);
    Profiles fitted;
    for (const Profile& seen : fine.blocks) {
      fitted.push_back({dot(seen, fine.own) / dot(fine.own, fine.own)});
    }
    // The median keeps a feature that crosses the band in a single block from changing its height.
    fitted = running_median_across(fitted, 1);
    Profile shares(fitted.size());
    for (Index k = 0; k < length(shares); ++k) shares[k] = fitted[k][0];
    if (shares.max() < 0.6F) return false;
    // A feature of the object fits the band badly as it passes, and shows beside it afterwards.
    for (const Index lag : {1, 3}) {
      const SecondDifferences bends(band, sinogram, lag);
      Index unexplained = 0;
      Index present = 0;
      for (Index k = 0; k < length(shares); ++k) {
        const bool fits = bends.misfit(bends.blocks[k], shares[k]) < 0.15F;
        unexplained += Index(!fits);
        present += Index(fits && shares[k] > 0.6F);
      }
      if (present < least_blocks || 10 * unexplained > 3 * length(shares)) return false;
    }
    if (is_concentric(band, shares, sinogram)) return false;
    take_out(band, shares, sinogram);
    return true;
  };
  for (const Profile& lasting : running_median_across(jumps, least_blocks - 1)) {
    propose_bands(lasting, least, take);
  }
}

}  // namespace conebeam::stripes
