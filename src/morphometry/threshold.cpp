#include "morphometry/threshold.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "conebeam/error.hpp"
#include "conebeam/statistics.hpp"

namespace conebeam::morphometry {
namespace {

constexpr Index histogram_bins = 512;

/// A valley parts two materials if it is at most this share of the lower peak.
constexpr double valley_share = 0.5;

struct Histogram {
  std::vector<double> counts;  ///< Smoothed by a Gaussian.
  double sigma = 0;            ///< Of that Gaussian, in bins.
  Interval range;

  [[nodiscard]] double value_at(double bin) const {
    return std::lerp(range.low, range.high, (bin + 0.5) / histogram_bins);
  }
};

/// The width that closes the gaps which values of few bits leave between bins. Up to four values
/// are taken for labels, whose gaps are real.
double smoothing_of(const std::vector<Index>& counts) {
  std::vector<Index> occupied;
  for (Index k = 0; k < histogram_bins; ++k) {
    if (counts[k] > 0) occupied.push_back(k);
  }
  Index gap = occupied.size() > 4 ? histogram_bins : 0;
  for (std::size_t k = 1; k < occupied.size(); ++k)
    gap = std::min(gap, occupied[k] - occupied[k - 1]);
  return std::max(2.0, 0.7 * double(gap));
}

Histogram histogram_of(const VolumeSource& volume, const Processor& processor) {
  // A few wild voxels must not squeeze all others into one bin.
  const Statistics values = statistics(volume, {.percentiles = {0.001, 99.999}}, processor);
  if (!(values.min < values.max))
    throw InputError(volume.name + " has only one value, so it shows no two materials");
  Interval range{values.percentiles[0], values.percentiles[1]};
  if (range.low == range.high) range = {values.min, values.max};
  const double margin = 0.05 * (range.high - range.low);
  range = {range.low - margin, range.high + margin};
  const std::vector<Index> counts =
      statistics(volume, {.bins = histogram_bins, .range = range}, processor).histogram;

  Histogram histogram{std::vector<double>(histogram_bins), smoothing_of(counts), range};
  const double scale = 1 / (histogram.sigma * std::sqrt(2 * std::numbers::pi));
  for (Index k = 0; k < histogram_bins; ++k) {
    for (Index i = 0; i < histogram_bins; ++i) {
      const double away = double(i - k) / histogram.sigma;
      histogram.counts[k] += double(counts[i]) * scale * std::exp(-0.5 * away * away);
    }
  }
  return histogram;
}

/// The middle of the highest peak among some bins: the mean of its part above half its height.
double peak_among(const std::vector<double>& counts, Range bins) {
  const Index top =
      std::max_element(counts.begin() + bins.begin, counts.begin() + bins.end) - counts.begin();
  double sum = 0;
  double moment = 0;
  for (const Index step : {-1, 1}) {
    for (Index k = top + Index{step > 0};
         k >= bins.begin && k < bins.end && counts[k] >= 0.5 * counts[top]; k += step) {
      sum += counts[k] - 0.5 * counts[top];
      moment += (counts[k] - 0.5 * counts[top]) * double(k);
    }
  }
  return sum > 0 ? moment / sum : double(top);
}

/// Whether a bin lies well below the peaks on both sides, by five times the noise of their counts.
bool is_valley(const Histogram& histogram, Index bin) {
  const auto at = histogram.counts.begin() + bin;
  const double peak = std::min(*std::max_element(histogram.counts.begin(), at),
                               *std::max_element(at, histogram.counts.end()));
  const double noise = std::sqrt(peak / (2 * std::sqrt(std::numbers::pi) * histogram.sigma));
  return *at <= valley_share * peak && peak - *at > 5 * noise;
}

/// The variance between the two classes that a bin parts (Otsu, IEEE Trans. Syst. Man Cybern. 9,
/// 62, 1979), up to a factor: n₀ n₁ (μ₀ − μ₁)².
double between_class_variance(const std::vector<double>& counts, Index bin) {
  std::array<double, 2> sums{};
  std::array<double, 2> moments{};
  for (Index k = 0; k < histogram_bins; ++k) {
    sums[k >= bin ? 1 : 0] += counts[k];
    moments[k >= bin ? 1 : 0] += counts[k] * double(k);
  }
  if (sums[0] == 0 || sums[1] == 0) return 0;
  return sums[0] * sums[1] * std::pow(moments[0] / sums[0] - moments[1] / sums[1], 2);
}

}  // namespace

Threshold find_threshold(const VolumeSource& volume, const Processor& processor) {
  const Histogram histogram = histogram_of(volume, processor);
  const std::vector<double>& counts = histogram.counts;
  // Otsu's criterion alone would also cut a single peak in two, so any valley comes first.
  std::vector<Index> bins(histogram_bins - 1);
  std::iota(bins.begin(), bins.end(), 1);
  const Index split = std::ranges::max(bins, {}, [&](Index bin) {
    return std::pair(is_valley(histogram, bin), between_class_variance(counts, bin));
  });
  const double low = peak_among(counts, {0, split});
  const double high = peak_among(counts, {split, histogram_bins});
  const double middle = 0.5 * (low + high);
  Threshold found{histogram.value_at(middle), {histogram.value_at(low), histogram.value_at(high)}};

  constexpr const char* cure = "give --threshold, or reduce the noise with 'conebeam smooth'";
  if (!is_valley(histogram, split)) {
    found.doubt = {"the histogram of " + volume.name + " shows no two materials", cure,
                   Severity::doubt};
  } else if (counts[std::lround(middle)] >
             std::min(counts[std::lround(low)], counts[std::lround(high)])) {
    found.doubt = {fmt::format("the histogram of {} shows a third material, or much noise, halfway "
                               "between its peaks at {:.4g} and {:.4g}",
                               volume.name, found.peaks.low, found.peaks.high),
                   cure, Severity::doubt};
  }
  return found;
}

}  // namespace conebeam::morphometry
