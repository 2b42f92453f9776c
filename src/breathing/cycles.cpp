#include "breathing/cycles.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>

#include "support/cancel.hpp"
#include "support/pieces.hpp"

namespace conebeam::breathing {
namespace {

std::complex<double> fourier_term(const Series& values, double frequency) {
  const std::complex<double> turn = std::polar(1.0, 2 * std::numbers::pi * frequency);
  std::complex<double> sum;
  for (const double value : values) sum = sum * turn + value;
  return sum;
}

/// The positive lobes of a trace, found with hysteresis: each rises above a threshold, and between
/// two lobes the trace falls below minus that threshold. The threshold follows the depth of the
/// nearby breaths, so that a heartbeat does not count and shallow breaths are not missed.
std::vector<Range> lobes_of(const Series& trace, double period) {
  Series squares(trace.size());
  std::ranges::transform(trace, squares.begin(), [](double x) { return x * x; });
  const double least_power = 0.15 * mean_of(squares);
  const Series power = smoothed(squares, 1.5 * period);

  std::vector<Range> lobes;
  bool within = false;
  for (Index k = 0, start = 0; k < std::ssize(trace); ++k) {
    const double threshold = 0.3 * std::sqrt(std::max(power[k], least_power));
    if (trace[k] < -threshold) within = false;
    if (trace[k] <= 0) start = k + 1;
    if (trace[k] > threshold && !std::exchange(within, true)) lobes.push_back({start, k});
    if (trace[k] > 0 && within) lobes.back().end = k + 1;
  }
  return lobes;
}

/// The centroid of the top of a lobe. Breathing pauses there, so noise would decide which single
/// view is highest. Returns nothing if the scan starts or ends on that top.
std::optional<double> crest_of(const Series& trace, Range lobe) {
  const double level = 0.7 * *std::max_element(&trace[lobe.begin], &trace[lobe.end - 1] + 1);
  if (lobe.begin == 0 && trace.front() > level) return {};
  if (lobe.end == std::ssize(trace) && trace.back() > level) return {};
  double weights = 0;
  double moments = 0;
  for (Index k = lobe.begin; k < lobe.end; ++k) {
    const double weight = std::max(trace[k] - level, 0.0);
    weights += weight;
    moments += weight * double(k);
  }
  return weights > 0 ? std::optional(moments / weights) : std::nullopt;
}

}  // namespace

Rhythm find_rhythm(const Series& a, const Series& b, double longest) {
  // In the cross-spectrum, noise that the two traces do not share averages to zero. The power is
  // multiplied by the frequency, so that slow drift does not outweigh the breathing.
  const double step = 0.5 / double(a.size());
  Series power(a.size() + 1);
  for (auto k = std::size_t(std::ceil(1 / (longest * step))); k < power.size(); ++k) {
    check_cancelled();
    const double f = double(k) * step;
    power[k] = f * std::real(fourier_term(a, f) * std::conj(fourier_term(b, f)));
  }
  const auto sum_around = [&](double middle, double factor, int moment) {
    const Range band = overlap({Index(std::ceil(middle / factor)), Index(middle * factor) + 1},
                               {0, std::ssize(power)});
    double sum = 0;
    for (Index k = band.begin; k < band.end; ++k) sum += power[k] * (moment == 0 ? 1 : double(k));
    return sum;
  };

  constexpr double band = 1.3;
  double peak = 0;
  double most = 0;
  for (Index k = 1; k < std::ssize(power); ++k) {
    if (const double sum = sum_around(double(k), band, 0); sum > most) most = sum, peak = double(k);
  }
  if (most == 0) return {};
  const double middle = std::clamp(sum_around(peak, band, 1) / most, peak / band, peak * band);
  const double total = mean_of(power) * double(power.size());
  return {1 / (middle * step), sum_around(middle, 1.6, 0) / std::max(total, most)};
}

Series find_crests(const Series& trace, double period) {
  const Series clean = smoothed(trace, period / 20);
  Series crests;
  for (const Range lobe : lobes_of(smoothed(trace, period / 10), period)) {
    if (const auto crest = crest_of(clean, lobe)) crests.push_back(*crest);
  }
  return crests;
}

Series phases_between(const Series& crests, const Series& troughs, Index views) {
  const auto phase_at = [](const Series& ends, double time) {
    const auto next = std::upper_bound(ends.begin() + 1, ends.end() - 1, time);
    const double phase = (time - next[-1]) / (next[0] - next[-1]);
    return phase - std::floor(phase);
  };
  // The breaths at either end of the scan are incomplete. If the scan includes such a breath's
  // trough, the trough gives its length. Otherwise the breath is taken to have the mean length.
  Series inner;
  for (const double time : troughs) {
    if (time > crests.front() && time < crests.back()) inner.push_back(phase_at(crests, time));
  }
  const double usual = inner.empty() ? 0.5 : mean_of(inner);
  const double mean_length = (crests.back() - crests.front()) / double(crests.size() - 1);
  const auto next = std::ranges::upper_bound(troughs, crests.front());
  const double first =
      next == troughs.begin() ? mean_length : (crests.front() - next[-1]) / (1 - usual);
  const auto after = std::ranges::upper_bound(troughs, crests.back());
  const double last = after == troughs.end() ? mean_length : (*after - crests.back()) / usual;

  Series ends = crests;
  ends.insert(ends.begin(), crests.front() - first);
  ends.push_back(crests.back() + last);
  Series phases(views);
  for (Index k = 0; k < views; ++k) phases[k] = phase_at(ends, double(k));
  return phases;
}

std::vector<Index> count_breaths(std::span<const double> phases) {
  std::vector<Index> breaths(phases.size());
  for (std::size_t k = 1; k < phases.size(); ++k) {
    breaths[k] = breaths[k - 1] + Index{std::abs(phases[k] - phases[k - 1]) >= 0.5};
  }
  return breaths;
}

}  // namespace conebeam::breathing
