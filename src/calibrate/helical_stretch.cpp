#include "calibrate/helical_stretch.hpp"

#include <algorithm>
#include <cmath>

#include "calibrate/sampling.hpp"
#include "geometry/helix.hpp"

namespace conebeam::calibration {
namespace {

constexpr double stretch_turns = 1.5;
constexpr Index most_probes = 48;

/// For each of some views, the sum of the squared differences between coarse neighbouring columns.
std::vector<double> contrast_in(const Scan& scan, std::span<const Index> views,
                                const CalibrationLimits& limits) {
  const Scan coarse = binned_to(scan, {64, 16});
  const Detector size = coarse.geometry.detector();
  const std::vector<float> images = read_line_integrals(coarse, views, limits);
  std::vector<double> sums(views.size());
  for (Index at = 0; at < std::ssize(images); ++at) {
    if (at % size.columns > 0) sums[at / size.pixels()] += std::pow(images[at] - images[at - 1], 2);
  }
  return sums;
}

}  // namespace

Range informative_views(const Scan& scan, const CalibrationLimits& limits) {
  const Index count = scan.geometry.view_count();
  const std::optional<Helix> helix = fit_helix(scan.geometry);
  if (!helix || helix->turns.back() < 1.1 * stretch_turns) return {0, count};

  const std::vector<double>& turns = helix->turns;
  std::vector<Index> probes(std::min({Index(4 * turns.back()), most_probes, count}));
  for (Index k = 0; k < std::ssize(probes); ++k) {
    probes[k] = (2 * k + 1) * count / (2 * std::ssize(probes));
  }
  const std::vector<double> contrast = contrast_in(scan, probes, limits);

  const auto stretch_about = [&](Index view) {
    const double first =
        std::clamp(turns[view] - stretch_turns / 2, 0.0, turns.back() - stretch_turns);
    return Range{std::ranges::lower_bound(turns, first) - turns.begin(),
                 std::ranges::upper_bound(turns, first + stretch_turns + 1e-9) - turns.begin()};
  };
  const auto mean_contrast_about = [&](Index view) {
    const Range stretch = stretch_about(view);
    double sum = 0;
    double within = 0;
    for (std::size_t k = 0; k < probes.size(); ++k) {
      if (probes[k] < stretch.begin || probes[k] >= stretch.end) continue;
      sum += contrast[k];
      ++within;
    }
    return sum / within;
  };
  return stretch_about(std::ranges::max(probes, {}, mean_contrast_about));
}

}  // namespace conebeam::calibration
