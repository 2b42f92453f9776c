#pragma once

// Where the pillars of a layer project in one view. A pillar is a line of voxels along z, and a
// layer is a few slices of a tile.
//
// Let z count from the layer's middle, and let the central pillar have the depth d (1 + ε z). With
// g = 1 / (1 + ε z) and τ = g z, that pillar projects to the row v + s τ. Any pillar then has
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

/// The thickest and the thinnest layer that a RunLayer is made for.
inline constexpr int most_layer_slices = 32;
inline constexpr int fewest_layer_slices = 8;

/// The most columns of a view that a RunLayer reads.
inline constexpr int most_layer_columns = 120;

/// Sorts pillars into groups that project to within half a row of a common line a + b τ. A pillar's
/// key is its own a + b τ at τ = `pivot`, and each group takes an interval of keys that is
/// `spacing` wide.
struct Grouping {
  float pivot;
  float spread;  ///< The b of a group's line, divided by the group's key.
  float least_key;
  /// One row, minus twice the most by which pillars with one key stray from their line.
  float spacing;
  float count;  ///< The number of groups, which is infinite if `spacing` is not positive.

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
  float first_column;   ///< A whole column of the batch that lies to the left of every voxel.
  float
      columns;  ///< A bound on the number of columns that the layer reads, from `first_column` on.
  float drift;  ///< A bound on |m ρ τ|.
  Grouping groups;

  bool misses;  ///< Every voxel projects into the zeros around the view.
  bool bent;    ///< ρ differs from 1 by too much to be ignored.
};

}  // namespace conebeam::cpu
