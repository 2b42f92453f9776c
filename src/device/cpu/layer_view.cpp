#include "device/cpu/layer_view.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace conebeam::cpu {
namespace {

/// Ignoring a |ρ − 1| of this size moves a sample by about the rounding error of float32, if the
/// sample lies within `usual_rows` of the central pillar's row. More distant samples move in
/// proportion.
constexpr float negligible_bend = 1e-5F;
constexpr float usual_rows = 4;

/// A margin on either side of a layer, in columns, which allows for float32 rounding.
constexpr float column_margin = 0.01F;

/// A group's number must fit a signed byte.
constexpr float most_groups = 120;

/// A thinner layer is faster if groups would be narrower than this, or if a pillar would cross more
/// columns.
constexpr float narrowest_spacing = 0.4F;
constexpr float most_crossings = 2;

/// One constant of the pillars, at the four corners of a layer. A projection keeps lines straight,
/// so the corners hold the constant's extremes.
using AtCorners = std::array<float, 4>;

float lowest(const AtCorners& x) { return std::min(std::min(x[0], x[1]), std::min(x[2], x[3])); }
float highest(const AtCorners& x) { return std::max(std::max(x[0], x[1]), std::max(x[2], x[3])); }
float magnitude(const AtCorners& x) { return std::max(-lowest(x), highest(x)); }

float inner(const AtCorners& x, const AtCorners& y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0F);
}

/// x + factor y.
AtCorners plus(AtCorners x, float factor, const AtCorners& y) {
  for (int k = 0; k < 4; ++k) x[k] += factor * y[k];
  return x;
}

/// Tries two groupings, and returns the one with fewer groups. Both keep each pillar's a + b τ
/// within room / 2 of its group's line.
Grouping group_pillars(const AtCorners& a, const AtCorners& b, float reach, float room) {
  const auto grouping = [&](float pivot, const AtCorners& keys, float spread) {
    const float stray = magnitude(plus(b, -spread, keys)) * (reach + std::abs(pivot));
    const float spacing = room - 2 * stray;
    const float count = spacing > 0 ? 1 + std::floor((highest(keys) - lowest(keys)) / spacing)
                                    : std::numeric_limits<float>::infinity();
    return Grouping{pivot, spread, (lowest(keys) + highest(keys) - count * spacing) / 2, spacing,
                    count};
  };
  // If the pillars' rows differ because the detector is rolled, their lines are parallel along z.
  const Grouping parallel = grouping(0, a, 0);

  // If the rows differ because the depths do, the lines fan out. The key is then taken at the wider
  // end, and the groups' lines are fitted by least squares, so they are nowhere further apart than
  // at that end.
  const float pivot = std::copysign(reach, inner(a, b));
  const AtCorners keys = plus(a, pivot, b);
  const Grouping fanned = grouping(pivot, keys, inner(b, keys) / (inner(keys, keys) + 1e-12F));
  return fanned.count < parallel.count ? fanned : parallel;
}

}  // namespace

LayerView::LayerView(const FilteredBatch& batch, const LocalView& view, const Box& layer)
    : column(view.column), row(view.row), depth(view.depth), half(float(layer[2].size() - 1) / 2) {
  for (LocalForm* form : {&column, &row, &depth}) form->constant += half * form->z;
  const auto last_x = float(layer[0].size() - 1);
  const auto last_y = float(layer[1].size() - 1);
  central_depth = depth.at(last_x / 2, last_y / 2);
  const float inverse_depth = 1 / central_depth;
  central_row = row.at(last_x / 2, last_y / 2) * inverse_depth;
  row.subtract(central_row, depth);
  row_step = row.z * inverse_depth;
  lean = depth.z * inverse_depth;

  const AtCorners x{0, last_x, 0, last_x};
  const AtCorners y{0, 0, last_y, last_y};
  AtCorners a;
  AtCorners b;
  AtCorners n;
  AtCorners u;
  AtCorners m;
  for (int k = 0; k < 4; ++k) {
    const float w = 1 / depth.at(x[k], y[k]);
    a[k] = row.at(x[k], y[k]) * w;
    n[k] = w * central_depth - 1;
    b[k] = row_step * n[k];
    u[k] = column.at(x[k], y[k]) * w;
    m[k] = (column.z - u[k] * depth.z) * w;
  }

  // This is a lower bound on 1 / g and 1 / (ρ g). Every voxel's depth is positive, so only rounding
  // could make the bound zero or negative.
  const float shrink = std::max(1 - std::abs(lean) * (1 + highest(n)) * half, 1e-6F);
  reach = half / shrink;
  const float bend = std::abs(lean) * magnitude(n) * reach / shrink;
  const float farthest = magnitude(a) + magnitude(b) * reach;
  bent = bend * std::max(1.0F, farthest / usual_rows) > negligible_bend;
  groups = group_pillars(a, b, reach, shrink - 2 * bend * farthest);

  drift = magnitude(m) * reach + column_margin;
  const float left = std::floor(lowest(u) - drift);
  columns = highest(u) + drift - left + 2;
  column.subtract(left, depth);
  first_column = view.first_column + left;

  const float middle = view.first_row + central_row;
  const float rows = std::abs(row_step) * reach + farthest / shrink;
  misses = first_column + columns < 1 || first_column > float(batch.columns()) ||
           middle + rows < -1 || middle - rows > float(batch.rows());
}

bool LayerView::suits_runs(bool upright) const {
  const bool fits = columns <= most_layer_columns && groups.count <= most_groups;
  const bool too_thick = 2 * half >= fewest_layer_slices &&
                         (groups.spacing < narrowest_spacing || 2 * drift > most_crossings);

  // A KnotTable pays off only if enough pillars share each of its columns. The limits below were
  // measured. The alternative for an upright view is a WindowLayer, which gets slower as voxels get
  // coarser.
  const float per_pillar = groups.count * columns / float(tile_size[0] * tile_size[1]);
  const float limit = upright ? std::min(3.0F, 0.35F + 0.3F * row_step * row_step) : 3;
  return fits && !too_thick && per_pillar <= limit;
}

}  // namespace conebeam::cpu
