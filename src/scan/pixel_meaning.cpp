#include "scan/pixel_meaning.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scan/sampled_rows.hpp"

namespace conebeam {

PixelLevels::PixelLevels(const ProjectionSource& source) {
  const std::vector<SampledRow> rows = sample_rows(source);
  std::vector<float> all;
  std::vector<double> profile(source.layout().detector.columns);
  for (const SampledRow& row : rows) {
    for (std::size_t column = 0; column < profile.size(); ++column) {
      if (!std::isfinite(row.values[column])) continue;
      profile[column] += all.emplace_back(row.values[column]) / double(rows.size());
    }
  }
  if (all.empty()) return;
  std::ranges::sort(all);
  low_ = all[all.size() / 50];
  high_ = all[all.size() - 1 - all.size() / 50];
  mean_ = std::accumulate(all.begin(), all.end(), 0.0) / double(all.size());

  const auto ends_over = [&](Index width) {
    const auto median = [=](const auto& first) {
      std::vector<double> part(first, first + width);
      std::ranges::sort(part);
      return part[width / 2];
    };
    const auto [darker, brighter] =
        std::minmax({median(profile.begin()), median(profile.rbegin())});
    return Ends{darker, brighter};
  };
  outermost_ = ends_over(1);
  margins_ = ends_over(std::max<Index>(std::ssize(profile) / 5, 1));
}

bool PixelLevels::are_bright_at_the_edges() const {
  if (low_ == high_ || low_ < -0.05 * high_) return false;
  const double above_middle = mean_ + 0.1 * (high_ - low_);
  // The wall of a tube also gives higher values than its middle, but only in a narrow peak.
  return (low_ > 0 && outermost_.darker > std::max(above_middle, 0.7 * high_)) ||
         margins_.darker > std::max(above_middle, 0.8 * high_);
}

bool PixelLevels::look_like_intensities() const {
  if (are_bright_at_the_edges()) return true;
  if (low_ == high_) return false;
  // With a displaced detector, the object covers one end of the rows, so the magnitude of the
  // values decides. A line integral never reaches 30, and the open beam's transmission is 1.
  const double open_beam = std::max(outermost_.brighter, margins_.brighter);
  const bool lit = margins_.darker > 1e-3 * high_ && (low_ > 0 || open_beam > 0.8 * high_);
  const bool counts = high_ > 30;
  const bool transmission = std::abs(open_beam - 1) < 0.1 && high_ < 1.1 && low_ > 0;
  return lit && (counts || transmission);
}

bool PixelLevels::look_like_line_integrals() const {
  // In line integrals, air is near 0. In intensities, a dead or shaded border is near 0 too, but
  // has the open beam right beside it.
  if (margins_.darker > 0.8 * high_) return false;
  return outermost_.brighter < 0.1 * mean_ || (outermost_.darker <= 1e-3 * mean_ && mean_ > 0);
}

bool PixelLevels::look_negated() const { return mean_ < 0 && high_ < -0.2 * low_; }

std::vector<Diagnostic> doubts_as_line_integrals(const ProjectionSource& source) {
  if (!PixelLevels(source).are_bright_at_the_edges()) return {};
  return {{"the views are taken as line integrals, but are bright at the edges as intensities are",
           "take their logarithm first, or reconstruct them as a scan with its flat",
           Severity::doubt}};
}

}  // namespace conebeam
