#include "geometry/placements.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "geometry/orbit_fit.hpp"

namespace conebeam {
namespace {

/// A detector counts as displaced if its two sides differ by this fraction of their mean.
constexpr double displaced_fraction = 0.1;

/// A detector has been moved if its middle jumps by this fraction of its width. Any less is jitter.
constexpr double moved_fraction = 0.1;

/// A detector with more positions than this is treated as drifting, and only the reach that all
/// views share is used.
constexpr std::size_t most_placements = 8;

}  // namespace

std::array<double, 2> reach_of(const View& view, Index columns, double row, const Orbit& orbit) {
  const RotatingFrame frame(view, {orbit.axis, orbit.center});
  const auto [low, high] =
      std::minmax({frame.miss_distance(0, row), frame.miss_distance(double(columns - 1), row)});
  return {-low, high};
}

bool is_inner_edge(double reach, double farthest) {
  return farthest - reach >= displaced_fraction * 0.5 * (farthest + reach);
}

std::vector<DetectorPlacement> placements_of(const Geometry& upright, const Orbit& orbit) {
  const Detector detector = upright.detector();
  const auto reach_in = [&](Index view, double row) {
    return reach_of(upright.views()[view], detector.columns, row, orbit);
  };
  std::vector<Index> order(upright.view_count());
  std::iota(order.begin(), order.end(), 0);
  std::vector<DetectorPlacement> placements;
  if (orbit.path == OrbitPath::circle) {
    std::vector<double> middles(order.size());
    double width = 0;
    for (const Index view : order) {
      const auto [low, high] = reach_in(view, detector.middle_row());
      middles[view] = 0.5 * (high - low);
      width = std::max(width, high + low);
    }
    std::ranges::stable_sort(order, {}, [&](Index view) { return middles[view]; });
    const double jump = std::max(moved_fraction * width, orbit.resolution);
    for (std::size_t k = 0; k < order.size(); ++k) {
      if (k == 0 || middles[order[k]] - middles[order[k - 1]] > jump) placements.emplace_back();
      placements.back().views.push_back(order[k]);
    }
  }
  if (placements.size() < 2 || placements.size() > most_placements) {
    return {{std::move(order), orbit.reach, {orbit.overlap, orbit.overlap}}};
  }

  for (auto& [views, reach, overlap] : placements) {
    reach = overlap = {HUGE_VAL, HUGE_VAL};
    for (const Index view : views) {
      const auto middle = reach_in(view, detector.middle_row());
      const auto top = reach_in(view, 0);
      const auto bottom = reach_in(view, double(detector.rows - 1));
      for (const int side : {0, 1}) {
        reach[side] = std::min(reach[side], middle[side]);
        overlap[side] = std::min({overlap[side], top[side], bottom[side]});
      }
    }
  }
  return placements;
}

}  // namespace conebeam
