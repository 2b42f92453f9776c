#include "stitch/zones.hpp"

#include <algorithm>
#include <ranges>

namespace conebeam::stitching {
namespace {

/// The relative difference up to which two volumes count as agreeing.
constexpr double agreement_tolerance = 0.01;

constexpr double squared(double x) { return x * x; }

}  // namespace

Zones::Zones(const Overlap& overlap, IntensityScaling scaling)
    : overlap_(overlap), start_(scaling), zones_(overlap.zones()) {
  std::vector<double> roughness(zones_.size());
  overlap.for_each([&](const Sample& s) {
    Sums& zone = zones_[s.zone];
    const double m = s.brightness(scaling);
    zone.n += 1;
    zone.a += s.fixed;
    zone.b += s.moving;
    zone.m += m;
    zone.ma += m * s.fixed;
    zone.mb += m * s.moving;
    zone.mm += m * m;
    zone.m_gradient += m * s.shared_gradient(scaling);
    roughness[s.zone] += squared(s.fixed_gradient.z() - scaling.gain * s.moving_gradient.z());
  });
  // Noise changes from layer to layer more than anything else does, so it is estimated from the
  // gradient along z, in zones that are among the smoothest.
  constexpr double noise_per_gradient = 4;
  std::vector<double> variances;
  for (std::size_t k = 0; k < zones_.size(); ++k) {
    if (zones_[k].n > 0 && roughness[k] > 0) variances.push_back(roughness[k] / zones_[k].n);
  }
  if (variances.empty()) return;
  std::ranges::sort(variances);
  noise_ = noise_per_gradient * variances[variances.size() / 3];
}

/// Dimming affects most cells of a zone, and a misplaced feature only a few. So each cell's
/// difference is clipped before the differences are summed. Edges are needed to find the shift, so
/// the part of a difference that a shift of under one cell along z would explain is discounted.
std::vector<double> Zones::reliability(IntensityScaling scaling) const {
  if (zones_.empty()) return {};
  std::vector<double> excess(zones_.size());
  const double deviation = std::sqrt(noise_);
  overlap_.for_each([&](const Sample& s) {
    const double m = s.brightness(scaling);
    const double r = s.difference(scaling);
    const double size = std::abs(r) - std::abs(s.shared_gradient(scaling).z());
    const double limit = 5 * agreement_tolerance * std::abs(m) + 2 * deviation;
    excess[s.zone] += m * std::copysign(std::clamp(size, 0.0, limit), r);
  });
  // A zone of air is judged as if it held a little of the object.
  const double level = std::ranges::max(zones_ | std::views::transform([](const Sums& zone) {
                                          return zone.n > 0 ? zone.mm / zone.n : 0;
                                        }));
  const auto biweight = [&](Index k) {
    if (k < 0 || k >= std::ssize(zones_) || excess[k] == 0) return 1.0;
    const Sums& zone = zones_[k];
    const double allowed = squared(3 * agreement_tolerance * (zone.mm + 1e-4 * level * zone.n)) +
                           16 * excess_variance(zone);
    return squared(std::max(1 - squared(excess[k]) / allowed, 0.0));
  };
  std::vector<double> weights(zones_.size());
  for (Index k = 0; k < std::ssize(weights); ++k) {
    // A gradient uses the layers to either side, so a zone takes the least weight of its neighbours
    // along z. Dimming starts at a ring's outer edge, where it shows first in the next ring's sum,
    // so that ring's weight counts too.
    const Index outer = (k + 1) % Overlap::rings == 0 ? k : k + 1;
    weights[k] = 1;
    for (const Index step : {-Overlap::rings, Index{0}, Overlap::rings}) {
      weights[k] = std::min({weights[k], biweight(k + step), biweight(outer + step)});
    }
  }
  return weights;
}

/// Sums the zones with the weights of Geman and McClure. Each zone's tolerance includes what its
/// noise, and a shift of half a cell, would explain.
Zones::Sums Zones::robust_total(IntensityScaling scaling, double tolerance) const {
  Sums total;
  for (const Sums& zone : zones_) {
    const double allowed = squared(2 * tolerance * zone.ma) + 4 * excess_variance(zone) +
                           zone.m_gradient.squaredNorm() / 4;
    const double weight =
        allowed > 0 ? squared(allowed / (allowed + squared(zone.excess(scaling)))) : 1;
    for (const auto sum :
         {&Sums::n, &Sums::a, &Sums::b, &Sums::m, &Sums::ma, &Sums::mb, &Sums::mm}) {
      total.*sum += weight * zone.*sum;
    }
  }
  return total;
}

/// An iteratively reweighted fit, whose tolerance shrinks so that it converges on the scaling of
/// the majority of the zones.
IntensityScaling Zones::fit_reweighted(bool with_offset) const {
  IntensityScaling scaling = start_;
  for (int step = 0; step < 24; ++step) {
    const Sums t =
        robust_total(scaling, agreement_tolerance * std::max(0.5, 50 * std::pow(0.7, step)));
    const double mean_m = with_offset ? t.m / t.n : 0;
    scaling.gain = (t.ma - mean_m * t.a) / (t.mb - mean_m * t.b);
    scaling.offset = with_offset ? (t.a - scaling.gain * t.b) / t.n : 0;
  }
  return scaling;
}

std::optional<IntensityScaling> Zones::fit_scaling() const {
  const IntensityScaling scaled = fit_reweighted(false);
  const Sums t = robust_total(scaled, agreement_tolerance);
  if (!(scaled.gain > 0 && t.ma > 5 * std::sqrt(excess_variance(t)))) return {};
  // Air is the same at any gain. So an offset is fitted only if it is significant, as when the
  // volumes were quantised differently, and if there is enough contrast to tell it from a gain.
  const IntensityScaling shifted = fit_reweighted(true);
  const double level = std::sqrt(t.mm / t.n);
  const double contrast = std::sqrt(std::max(t.mm / t.n - squared(t.m / t.n), 0.0));
  const bool clear = std::abs(shifted.offset) > 2 * agreement_tolerance * level &&
                     shifted.gain > 0 && robust_total(shifted, agreement_tolerance).n > 1.2 * t.n;
  return clear && contrast > 0.2 * level ? shifted : scaled;
}

std::optional<Zones::Seam> Zones::seam(IntensityScaling scaling) const {
  // The mismatch of a layer is the root mean square of its zones' relative differences.
  const Index count = std::ssize(zones_) / Overlap::rings;
  std::vector<double> differences(count);
  std::vector<double> weights(count);
  Range layers{count, 0};
  for (Index k = 0; k < std::ssize(zones_); ++k) {
    const Sums& zone = zones_[k];
    if (zone.mm == 0) continue;
    const Index layer = k / Overlap::rings;
    layers = {std::min(layers.begin, layer), layer + 1};
    differences[layer] +=
        std::max(squared(zone.excess(scaling)) - excess_variance(zone), 0.0) / zone.mm;
    weights[layer] += zone.mm;
  }
  if (layers.empty()) return {};
  const double least_weight = 0.1 * std::ranges::max(weights);
  const auto mismatch = [&](Index layer) {
    return std::sqrt(differences[layer] / std::max(weights[layer], least_weight));
  };

  // The seam is the longest run of layers that are nearly as good as the best.
  double best = mismatch(layers.begin);
  for (Index k = layers.begin; k < layers.end; ++k) best = std::min(best, mismatch(k));
  const double limit = best + agreement_tolerance;
  Range longest;
  for (Index begin = layers.begin, k = begin; k < layers.end; ++k) {
    if (mismatch(k) > limit) begin = k + 1;
    if (k + 1 - begin > longest.size()) longest = {begin, k + 1};
  }
  Seam seam{{overlap_.height(double(longest.begin) - 1), overlap_.height(double(longest.end))}};
  for (Index k = std::max(longest.begin - 1, layers.begin);
       k < std::min(longest.end + 1, layers.end); ++k) {
    if (longest.size() < 3) seam.mismatch = std::max(seam.mismatch, mismatch(k));
  }
  seam.mismatch = std::max(seam.mismatch, best);
  return seam;
}

}  // namespace conebeam::stitching
