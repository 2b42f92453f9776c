#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "calibrate/cupping.hpp"

namespace conebeam::cupping {

/// A square of the slice, with the mean of each curve's slice over those of the square's voxels
/// that belong to one region.
struct Cell {
  Mix values{};
  double voxels = 0;
  double robust_weight = 1;  ///< The weight in the robust fit, from 0 for an outlier to 1.
  Index place = 0;           ///< Cells that lie side by side in a row have consecutive numbers.
};

using Cells = std::vector<Cell>;

inline double mixed(const Mix& mix, const Mix& values) {
  return std::inner_product(mix.begin(), mix.end(), values.begin(), 0.0);
}

/// The value below which a fraction of the total weight lies. Each item is a value and its weight.
template <class Real>
double weighted_quantile(std::vector<std::pair<Real, Real>> items, double fraction) {
  std::ranges::sort(items);
  double left = 0;
  for (const auto& [value, weight] : items) left += fraction * weight;
  for (const auto& [value, weight] : items) {
    left -= weight;
    if (left <= 0) return value;
  }
  return items.empty() ? 0 : items.back().first;
}

/// Segments a mixed slice into its main material and the regions that are lighter or denser.
class Regions {
 public:
  /// The slices must outlive this object.
  Regions(const Slices& slices, const Mix& mix);

  /// The main material, in cells that are `side` voxels wide. The two voxels next to an edge are
  /// blurred, and are left out.
  [[nodiscard]] Cells material(Index side) const;

  /// Air, cavities and any light material, in cells like those of material().
  [[nodiscard]] Cells lighter(Index side) const;

  /// The mass of all that is neither air nor the main material, divided by the main material's
  /// mass.
  [[nodiscard]] double others(Index side) const;

  /// How much the material's value varies with the depth below its surface, as an RMS fraction of
  /// its level. This shows the edge of a shell, even where noise hides that edge in any one place.
  /// Cells with a robust weight of 0, such as a porous patch at the core, are left out.
  [[nodiscard]] double layering(const Cells& material, Index side) const;

 private:
  /// Sets `level_` to the value of the material that has most of the mass. Returns the amplitude of
  /// the noise, as estimated from the negative values.
  double find_level();

  void smooth();

  /// For each voxel whose value is in a range, the distance to the nearest voxel outside that
  /// range, in thirds of a voxel. The range is in multiples of the level.
  [[nodiscard]] std::vector<int> depths_between(double low, double high) const;

  /// The Cell::place of a voxel.
  [[nodiscard]] Index place_of(Index voxel, Index side) const;

  [[nodiscard]] Cells cells_of(const std::vector<int>& depths, Index side) const;

  const Slices& slices_;
  Mix mix_;
  std::vector<float> values_;
  double level_ = 0;
};

}  // namespace conebeam::cupping
