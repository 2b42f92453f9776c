#include "device/cuda/ray_tiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/pieces.hpp"

namespace conebeam::cuda::joseph {
namespace {

/// A pass's own rays move by at most this many voxels from one plane to the next.
constexpr float steepest = 1.001F * axis_bias(0) / axis_bias(2);

/// The largest slope of a pass's rays along b (k = 0) or c (k = 1).
float slope_of(const RayPass& pass, const AxisLayout& layout, int k) {
  float most = 0;
  for (const Index column : {pass.columns.begin, pass.columns.end - 1}) {
    for (const Index row : {pass.rows.begin, pass.rows.end - 1}) {
      const float u = first_coordinate(layout.columns) + float(column);
      const float v = first_coordinate(layout.rows) + float(row);
      if (!(pass.along(u, v) > 0)) return steepest;
      most = std::max(most, std::abs(pass.slopes[k](u, v)) / pass.along(u, v));
    }
  }
  return std::min(most, steepest);
}

/// Covers an axis with the fewest tiles of up to `cells` voxels, and then makes those tiles as
/// small as possible.
std::optional<TileAxis> cover(int voxels, float slope, int cells) {
  constexpr float slack = 0.05F;  // This allows for rounding.
  const auto drift = int(std::ceil(0.5F * (tile_planes - 1) * slope + slack));
  const int most_owned = cells - 2 * drift - 1;
  if (most_owned < 1) return {};
  const int extent = voxels + 1 + 2 * drift;
  const auto tiles = int(divide_up(extent, most_owned));
  return TileAxis{drift, int(divide_up(extent, tiles)), tiles, slope};
}

}  // namespace

float rays_per_voxel(const RayPass& pass, const AxisLayout& layout) {
  float nearest = pass.to_depth.constant;
  for (int k = 0; k < 3; ++k) {
    nearest -= std::abs(pass.to_depth.gradient[k]) * 0.5F * float(layout.size[k] + 1);
  }
  const bool outside_planes = pass.planes.size() == layout.size[0];
  const bool indexable = std::max(layout.columns, layout.rows) < 1 << 16;
  if (!(nearest > 0) || !outside_planes || !indexable) {
    return HUGE_VALF;
  }
  // An image coordinate n / d has the gradient (∇n − (n / d) ∇d) / d, and rays touch a voxel from
  // one voxel away on either side.
  const auto pixels = [&](const PointForm& form, int size, Range own) {
    float reach = 0;
    for (const int k : {1, 2}) {
      const auto gradient_at = [&](Index pixel) {
        return std::abs(form.gradient[k] -
                        (first_coordinate(size) + float(pixel)) * pass.to_depth.gradient[k]);
      };
      reach += std::max(gradient_at(own.begin - 1), gradient_at(own.end));
    }
    return std::floor(2.01F * reach / nearest) + 1;
  };
  return pixels(pass.to_column, layout.columns, pass.columns) *
         pixels(pass.to_row, layout.rows, pass.rows);
}

std::optional<Tiling> choose_tiling(std::span<const RayPass> passes, const AxisLayout& layout,
                                    int layers, int bytes) {
  std::array<float, 2> slopes{};
  for (const RayPass& pass : passes) {
    for (const int k : {0, 1}) slopes.at(k) = std::max(slopes.at(k), slope_of(pass, layout, k));
  }
  const int cells = bytes / (4 * tile_planes * layers);
  // The whole part of a fixed-point position has seven bits, or eight with the shared memory in
  // front of the tile. That limits a tile's side.
  constexpr int longest_side = 112;

  std::optional<Tiling> best;
  const auto count = [](const Tiling& tiling) { return Index{tiling.b.tiles} * tiling.c.tiles; };
  for (int rows = 2; rows * layers <= longest_side; ++rows) {
    const auto b = cover(layout.size[1], slopes[0], std::min(cells / rows, longest_side));
    const auto c = cover(layout.size[2], slopes[1], rows);
    if (b && c && (!best || count({*b, *c}) < count(*best))) best = {*b, *c, layers, bytes};
  }
  // If a tile owned a smaller area than this, a warp would spend most of its time searching for
  // rays.
  constexpr int least_owned = 64;
  if (best && count(*best) > 1 && best->b.owned * best->c.owned < least_owned) return {};
  return best;
}

}  // namespace conebeam::cuda::joseph
