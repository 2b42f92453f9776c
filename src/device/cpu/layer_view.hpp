#pragma once

// Where the pillars of a layer land in one view. A pillar is a line of voxels along z, and a layer
// is a few slices of a tile.
//
// Let z count from the layer's middle, and let the central pillar have the depth d (1 + ε z). With
// g = 1 / (1 + ε z) and τ = g z, that pillar lands in the row v + s τ. Any pillar then has
//
//     1 / depth = w ρ g,
//     row       = v + s τ + ρ g (a + b τ),
//     column    = u + m ρ τ,
//
// where w, a, u and m are constants of the pillar, n = w d − 1, b = s n and ρ = 1 / (1 + ε n τ).
// This is exact for any matrix. Unless the detector leans far, ρ is 1 to within rounding.

#include <array>

#include "device/cpu/local_view.hpp"

namespace conebeam::cpu {

/// The most slices in a layer of runs, and the fewest to which one is cut down.
inline constexpr int most_layer_slices = 32;
inline constexpr int fewest_layer_slices = 8;

/// The most columns of a view that a layer of runs reads.
inline constexpr int most_layer_columns = 120;

/// Sorts pillars into groups that land within half a row of a common line. A pillar's key is its
/// a + b τ at τ = `pivot`, and each group takes the keys of one step of `spacing`.
struct Grouping {
  float pivot;
  float spread;  ///< The b of a group's line, over its key.
  float least_key;
  float spacing;  ///< A row, less what pillars with one key stray from their line on either side.
  float count;    ///< A whole number. It is infinite if `spacing` is not positive.

  [[nodiscard]] float b(int group) const { return spread * key(group); }
  [[nodiscard]] float a(int group) const { return key(group) - pivot * b(group); }
  [[nodiscard]] float key(int group) const { return least_key + (float(group) + 0.5F) * spacing; }
};

struct LayerView {
  LayerView(const FilteredBatch& batch, const LocalView& view, const Box& layer);

  /// Whether a RunLayer can add this view, and is faster than a thinner one or another kernel.
  [[nodiscard]] bool suits_runs(bool upright) const;

  LocalForm column;  ///< u / w, where u counts from `first_column`.
  LocalForm row;     ///< a / w.
  LocalForm depth;   ///< 1 / w.
  float half;        ///< The largest z.
  float reach;       ///< A bound on |τ| and on |ρ τ|.

  float central_depth;  ///< d.
  float central_row;    ///< v, which counts from LocalView::first_row.
  float row_step;       ///< s.
  float lean;           ///< ε.
  float first_column;   ///< A whole number in the batch, to the left of every voxel.
  float columns;        ///< A bound on those that the layer reads from there.
  float drift;          ///< A bound on |m ρ τ|.
  Grouping groups;

  bool misses;  ///< Every voxel lands in the zeros around the view.
  bool bent;    ///< ρ matters.
};

}  // namespace conebeam::cpu
