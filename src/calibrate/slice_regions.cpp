#include "calibrate/slice_regions.hpp"

#include <cmath>

#include "calibrate/sampling.hpp"

namespace conebeam::cupping {
namespace {

/// The range of the main material's values, as multiples of its level. The range must be wide
/// enough to contain the cupping.
constexpr double lightest = 0.5;
constexpr double densest = 1.6;

/// The first depth that is clear of an edge's blur, in thirds of a voxel.
constexpr int least_depth = 8;

}  // namespace

Regions::Regions(const Slices& slices, const Mix& mix)
    : slices_(slices), mix_(mix), values_(slices.of_curve.front().size()) {
  for (int k = 0; k < curves; ++k) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      values_[i] += float(mix[k]) * slices.of_curve[k][i];
    }
  }
  // The slice is smoothed while it is noisy, because noise would leave holes in the material's
  // mask.
  for (int pass = 0;; ++pass) {
    const double noise = find_level();
    if (noise < 0.3 * level_ || pass == 3) break;
    smooth();
  }
}

double Regions::find_level() {
  std::vector<std::pair<float, float>> items;
  for (std::size_t i = 0; i < values_.size(); i += 7) items.emplace_back(values_[i], 1);
  const double noise = std::max(-weighted_quantile(items, 0.01), 0.0);
  for (auto& [value, weight] : items) weight = value > noise ? value : 0;
  level_ = weighted_quantile(std::move(items), 0.6);
  return noise;
}

void Regions::smooth() {
  for (const Index step : {Index{1}, slices_.columns}) {
    const std::vector<float> old = values_;
    for (Index i = step; i + step < std::ssize(old); ++i) {
      if (old[i] != 0) values_[i] = (old[i - step] + old[i] + old[i + step]) / 3;
    }
  }
}

std::vector<int> Regions::depths_between(double low, double high) const {
  const Index columns = slices_.columns;
  std::vector<int> depths(values_.size());
  for (Index y = 1; y + 1 < slices_.rows; ++y) {
    for (Index at = y * columns + 1; at + 1 < (y + 1) * columns; ++at) {
      const float value = values_[at];
      if (value != 0 && value >= low * level_ && value < high * level_) depths[at] = 1 << 20;
    }
  }
  // The chamfer distance with steps of 3 and 4 (Borgefors 1986), in a pass each way.
  for (const Index way : {1, -1}) {
    for (Index k = 0; k < std::ssize(depths); ++k) {
      const Index at = way > 0 ? k : std::ssize(depths) - 1 - k;
      if (depths[at] == 0) continue;
      const Index above = at - way * columns;
      depths[at] = std::min({depths[at], depths[at - way] + 3, depths[above] + 3,
                             depths[above - 1] + 4, depths[above + 1] + 4});
    }
  }
  return depths;
}

Index Regions::place_of(Index voxel, Index side) const {
  const Index columns = slices_.columns;
  return voxel / columns / side * (columns / side + 2) + voxel % columns / side;
}

Cells Regions::cells_of(const std::vector<int>& depths, Index side) const {
  Cells cells(place_of(std::ssize(depths) - 1, side) + 1);
  for (Index at = 0; at < std::ssize(depths); ++at) {
    if (depths[at] < least_depth) continue;
    const Index place = place_of(at, side);
    Cell& cell = cells[place];
    cell.place = place;
    ++cell.voxels;
    for (int k = 0; k < curves; ++k) cell.values[k] += slices_.of_curve[k][at];
  }
  std::erase_if(cells, [](const Cell& cell) { return cell.voxels == 0; });
  for (Cell& cell : cells) {
    for (double& value : cell.values) value /= cell.voxels;
  }
  return cells;
}

Cells Regions::material(Index side) const {
  return cells_of(depths_between(lightest, densest), side);
}

Cells Regions::lighter(Index side) const { return cells_of(depths_between(-1, lightest), side); }

double Regions::others(Index side) const {
  double main = 0;
  double other = 0;
  for (const float value : values_) {
    if (value >= lightest * level_) (value < densest * level_ ? main : other) += value;
  }
  for (const Cell& cell : lighter(side)) {
    const double value = mixed(mix_, cell.values);
    if (value > 0.12 * level_) other += value * cell.voxels;
  }
  return other / main;
}

double Regions::layering(const Cells& material, Index side) const {
  constexpr int thickness = 6;
  const std::vector<int> depths = depths_between(lightest, densest);
  std::vector<std::vector<float>> layers(std::ranges::max(depths) / thickness + 1);
  std::vector<bool> trusted(place_of(std::ssize(depths) - 1, side) + 1);
  for (const Cell& cell : material) trusted[cell.place] = cell.robust_weight > 0;
  for (Index at = 0; at < std::ssize(depths); ++at) {
    if (depths[at] < least_depth || !trusted[place_of(at, side)]) continue;
    layers[(depths[at] - least_depth) / thickness].push_back(values_[at] / float(level_));
  }
  double voxels = 0;
  double sum = 0;
  double squares = 0;
  for (const std::vector<float>& layer : layers) {
    if (layer.empty()) continue;
    const auto count = double(layer.size());
    const double median = calibration::quantile(layer, 0.5);
    const double spread = calibration::quantile(layer, 0.75) - calibration::quantile(layer, 0.25);
    voxels += count;
    sum += count * median;
    // The variance of a median is about spread² / count, and about four voxels share their noise.
    squares += count * median * median - 4 * spread * spread;
  }
  return std::sqrt(std::max(squares / voxels - std::pow(sum / voxels, 2), 0.0));
}

}  // namespace conebeam::cupping
