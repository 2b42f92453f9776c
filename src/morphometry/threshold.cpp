#include "morphometry/threshold.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "conebeam/error.hpp"
#include "morphometry/histograms.hpp"

namespace conebeam::morphometry {
namespace {

struct Peak {
  double bin = 0;
  double voxels = 0;
};

/// Finds the peaks of a histogram that clear valleys part.
class PeakFinder {
 public:
  PeakFinder(const std::vector<Index>& counts, double sigma)
      : sigma_(sigma), counts_(histogram_bins) {
    const double scale = 1 / (sigma * std::sqrt(2 * std::numbers::pi));
    for (Index k = 0; k < histogram_bins; ++k) {
      for (Index i = 0; i < histogram_bins && counts[k] > 0; ++i) {
        counts_[i] +=
            double(counts[k]) * scale * std::exp(-0.5 * std::pow(double(i - k) / sigma, 2));
      }
    }
  }

  /// The peaks among some bins, from left to right.
  [[nodiscard]] std::vector<Peak> peaks(Range bins = {0, histogram_bins}) const {
    std::optional<Index> deepest;
    for (Index bin = bins.begin + 1; bin < bins.end; ++bin) {
      if ((!deepest || counts_[bin] < counts_[*deepest]) && is_valley(bins, bin)) deepest = bin;
    }
    if (!deepest) return {{center_of(bins), sum_of(bins)}};
    std::vector<Peak> found = peaks({bins.begin, *deepest});
    std::ranges::copy(peaks({*deepest, bins.end}), std::back_inserter(found));
    return found;
  }

 private:
  [[nodiscard]] double sum_of(Range bins) const {
    return std::accumulate(counts_.begin() + bins.begin, counts_.begin() + bins.end, 0.0);
  }

  [[nodiscard]] Index top_of(Range bins) const {
    return std::max_element(counts_.begin() + bins.begin, counts_.begin() + bins.end) -
           counts_.begin();
  }

  /// Whether a bin lies below the peaks on both sides by five times the noise of their counts. The
  /// tail of a peak has shallow dips too, so a dip before only a few voxels must be deep.
  [[nodiscard]] bool is_valley(Range bins, Index bin) const {
    const std::array<Range, 2> sides{{{bins.begin, bin}, {bin, bins.end}}};
    const double peak = std::min(counts_[top_of(sides[0])], counts_[top_of(sides[1])]);
    const double noise = std::sqrt(peak / (2 * std::sqrt(std::numbers::pi) * sigma_));
    const bool parts_few =
        std::min(sum_of(sides[0]), sum_of(sides[1])) < 0.002 * sum_of({0, histogram_bins});
    return counts_[bin] <= (parts_few ? 0.1 : 0.7) * peak && peak - counts_[bin] > 5 * noise;
  }

  /// The middle of the highest peak among some bins: the mean of its part above 70% of its height.
  [[nodiscard]] double center_of(Range bins) const {
    const Index top = top_of(bins);
    const double floor = 0.7 * counts_[top];
    double sum = 0;
    double moment = 0;
    for (const Index step : {-1, 1}) {
      for (Index k = top + Index{step > 0}; k >= bins.begin && k < bins.end && counts_[k] > floor;
           k += step) {
        sum += counts_[k] - floor;
        moment += (counts_[k] - floor) * double(k);
      }
    }
    return sum > 0 ? moment / sum : double(top);
  }

  double sigma_;
  std::vector<double> counts_;  ///< Smoothed by a Gaussian of that width in bins.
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

std::vector<Index> added(std::vector<Index> counts, const std::vector<Index>& more) {
  std::ranges::transform(counts, more, counts.begin(), std::plus());
  return counts;
}

/// The peaks of the clearest histogram that has more than one. Constant voxels are a fill, such as
/// that around a field of view, unless the material is constant too, or nothing else is background.
std::vector<Peak> material_peaks(const Histograms& histograms) {
  const std::vector<Index> even = added(histograms.flat, histograms.constant);
  const std::vector<Index> all = added(even, histograms.steep);
  const double sigma = smoothing_of(all);
  std::vector<Peak> constant = PeakFinder(histograms.constant, 2).peaks();
  std::vector<Peak> flat = PeakFinder(histograms.flat, sigma).peaks();
  if (constant.size() > 1 && constant.back().bin > flat.back().bin - 2 * sigma) return constant;
  if (flat.size() > 1) return flat;
  std::vector<Peak> with_fill = PeakFinder(even, sigma).peaks();
  return with_fill.size() > 1 ? with_fill : PeakFinder(all, sigma).peaks();
}

}  // namespace

Threshold find_threshold(const VolumeSource& volume, const Processor& processor) {
  const Histograms histograms = histograms_of(volume, processor);
  std::vector<Peak> peaks = material_peaks(histograms);
  if (peaks.size() < 2) {
    throw InputError("the histogram of " + volume.name +
                     " shows no two materials; give --threshold, or "
                     "reduce the noise with 'conebeam smooth'");
  }
  std::vector<double> values(peaks.size());
  std::ranges::transform(peaks, values.begin(),
                         [&](Peak peak) { return histograms.value_at(peak.bin); });
  std::ranges::stable_sort(peaks, std::greater(), &Peak::voxels);
  const auto [low, high] = std::minmax({peaks[0].bin, peaks[1].bin});
  Threshold found{histograms.value_at(0.5 * (low + high)),
                  {histograms.value_at(low), histograms.value_at(high)}};

  // A few inclusions are no third material, and nor is a second hump of one of the two.
  const auto is_third = [&, low = low, high = high](Peak peak) {
    return peak.voxels > 0.05 * peaks[1].voxels &&
           std::min(std::abs(peak.bin - low), std::abs(peak.bin - high)) > 0.15 * (high - low);
  };
  if (std::ranges::any_of(peaks, is_third)) {
    found.doubt = {
        fmt::format("the histogram of {} shows more than two materials, with peaks at {:.4g}",
                    volume.name, fmt::join(values, ", ")),
        "give a --threshold halfway between two of them, or a --box that holds only two",
        Severity::doubt};
  }
  return found;
}

}  // namespace conebeam::morphometry
