#pragma once

// How a warp finds the rays of one pass that its block's tile owns, and deals them to its lanes.

#include <cstdint>
#include <type_traits>

#include "device/cuda/joseph.cuh"
#include "device/cuda/ray_tiles.hpp"

namespace conebeam::cuda::joseph {

inline constexpr int cell_bytes = 4 * tile_planes;  ///< Of one place (b, c) in all planes.
inline constexpr float half_depth = 0.5F * (tile_planes - 1);

/// The grid's plane that comes first in a slab's tiles. Fewer than 32 lie in the middle.
constexpr int first_plane(const Slab& slab) {
  return int(slab.planes.begin - (tile_planes - slab.planes.size()) / 2);
}

/// A block's tile, as [c][b][plane].
extern __shared__ __align__(cell_bytes) uint4 tile_memory[];

/// A ray's way through a tile.
///
/// A position is an integer, in 2⁻¹⁶ of a voxel, so its third byte is the whole part. That along b
/// counts from the start of shared memory. That along c has a leading byte of 0x34. Read as floats,
/// such integers and the planes' offsets are evenly spaced, so one FMA steps to any plane and
/// rounds.
struct Track {
  float start[2];
  float slope[2];  ///< For each byte of a plane's offset.

  __device__ void move_along_c(int voxels) { start[1] += float(voxels) * 0x1p-30F; }

  /// Along b (k = 0) or c (k = 1), in the plane at that offset.
  __device__ unsigned at(int k, unsigned offset) const {
    return __float_as_uint(fmaf(__uint_as_float(offset), slope[k], start[k]));
  }
};

/// 128 plus the fraction of such a position.
__device__ inline float lifted_fraction(unsigned position) {
  unsigned bits;
  asm("lop3.b32 %0, %1, 0xFFFF, %2, 0xEA;"
      : "=r"(bits)
      : "r"(position), "r"(__float_as_uint(128.0F)));
  return __uint_as_float(bits);
}

/// Pixels of one pass among which a tile's rays are.
struct alignas(4) PixelBox {
  std::uint16_t pass;
  bool inner;  ///< All are the pass's own, and all that the tile owns meet the grid.
  std::uint16_t column, row, width, height;
};

class TileRays {
 public:
  /// `first` is the voxel at the tile's corner.
  __device__ TileRays(const TileLaunch& launch, const int (&first)[2], const RayPass& pass)
      : layout_(launch.layout),
        pass_(pass),
        middle_(first_of(layout_.size[0]) + float(first_plane(launch.slab)) + half_depth) {
    const TileAxis axes[]{launch.tiling.b, launch.tiling.c};
    for (int k = 0; k < 2; ++k) {
      corner_[k] = first_of(layout_.size[k + 1]) + float(first[k]);
      owned_[k] = {corner_[k] + float(axes[k].drift),
                   corner_[k] + float(axes[k].drift + axes[k].owned)};
      places_[k] = pass_.miss(k, middle_, 0);
    }
  }

  /// One of so many runs of the rows that see the tile, for the pass of some index.
  __device__ PixelBox box(int pass, int part, int parts) const {
    constexpr float slack = 0.1F;
    const Shadow all(layout_, pass_, middle_, {owned_[0].x - slack, owned_[0].y + slack},
                     {owned_[1].x - slack, owned_[1].y + slack});
    if (all.empty()) return {};
    const int height = (all.rows.y - all.rows.x + parts - 1) / parts;
    const int row = min(all.rows.x + part * height, all.rows.y);
    using Short = std::uint16_t;
    return {Short(pass),
            is_inner(all),
            Short(all.columns.x),
            Short(row),
            Short(all.columns.y - all.columns.x),
            Short(min(height, all.rows.y - row))};
  }

  /// As RayTile::for_rays(), for one box. A whole warp calls it, with a stack for 64 pixels.
  template <int bias, class Pixel, class Visit>
  __device__ void for_box(PixelBox box, float2* stack, Pixel* views, const Visit& visit) const {
    const int lane = held(threadIdx.x % 32);

    // Pixels that are going to be read would otherwise keep the warp waiting for the card's memory.
    Pixel* view = views + Index{pass_.view} * layout_.rows * layout_.columns;
    if (std::is_const_v<Pixel> && lane < box.height) {
      const Pixel* row = view + (unsigned(box.row + lane) * layout_.columns + box.column);
      prefetch(row);
      prefetch(row + box.width - 1);
    }

    // The lanes try the pixels of the box, 32 at a time. Those that the tile owns wait in a stack
    // until there is one for every lane.
    const unsigned lower_lanes = held((1U << lane) - 1);
    const float2 origin = centred(0, 0);
    const auto width = float(box.width);
    const auto wrapped = [width, inverse = reciprocal(width)](float pixels) {
      const float rows = floorf((pixels + 0.5F) * inverse);
      return float2{fmaf(-rows, width, pixels), rows};
    };
    const float2 first = centred(box.column, box.row);
    const float2 stride = wrapped(32);
    const float end_column = first.x + width;
    const unsigned first_b = held(shared_address(tile_memory) / cell_bytes << 16 | bias);
    float2 pixel = wrapped(float(lane));
    pixel = {first.x + pixel.x, first.y + pixel.y};
    int untried = box.width * box.height;
    for (int waiting = 0; untried > 0 || waiting > 0;) {
#pragma unroll 1
      for (; untried > 0 && waiting < 32; untried -= 32) {
        const bool mine = owns(pixel, box.inner) & (lane < untried);
        const unsigned lanes = __ballot_sync(~0U, mine);
        if (mine) stack[waiting + __popc(lanes & lower_lanes)] = pixel;
        waiting += __popc(lanes);
        pixel = {pixel.x + stride.x, pixel.y + stride.y};
        if (pixel.x >= end_column) pixel = {pixel.x - width, pixel.y + 1};
      }
      const bool busy = lane < waiting;
      waiting = max(waiting - 32, 0);
      __syncwarp();
      const float2 taken = stack[waiting + lane];
      __syncwarp();
      if (!busy) continue;
      const Crossing ray = crossing_of(taken);
      visit(track_of(ray, first_b, 0x3400'0000 | bias),
            view[unsigned(int(taken.y - origin.y) * layout_.columns + int(taken.x - origin.x))],
            root(pass_.square_length(taken.x, taken.y)) * ray.inverse);
    }
  }

 private:
  /// A ray where it crosses the middle of the slab. Every tile finds the same, to the last bit.
  struct Crossing {
    float inverse;  ///< Of RayPass::along.
    float place[2];
    float slope[2];
  };

  __device__ float2 centred(int column, int row) const {
    return {first_of(layout_.columns) + float(column), first_of(layout_.rows) + float(row)};
  }

  /// From the grid's middle, the distance beyond which samples are zeros.
  __device__ float edge(int k) const { return 0.5F * float(layout_.size[k + 1] + 1); }

  __device__ Crossing crossing_of(float2 pixel) const {
    Crossing ray{reciprocal(pass_.along(pixel.x, pixel.y))};
    for (int k = 0; k < 2; ++k) {
      ray.place[k] = __fmul_rn(places_[k](pixel.x, pixel.y), ray.inverse);
      ray.slope[k] = pass_.slopes[k](pixel.x, pixel.y) * ray.inverse;
    }
    return ray;
  }

  /// A pass's pixels are a convex set, so it is enough to try those just beyond the corners.
  __device__ bool is_inner(const Shadow& box) const {
    bool inner = true;
    for (int corner = 0; corner < 4; ++corner) {
      const float2 beyond = centred(corner & 1 ? box.columns.y : box.columns.x - 1,
                                    corner & 2 ? box.rows.y : box.rows.x - 1);
      inner &= pass_.owns(beyond.x, beyond.y);
    }
    for (int k = 0; k < 2; ++k) inner &= owned_[k].x >= -edge(k) && owned_[k].y <= edge(k);
    return inner;
  }

  /// Whether a pixel's ray is this pass's and this tile's, and meets the grid in the slab.
  __device__ bool owns(float2 pixel, bool inner) const {
    const Crossing ray = crossing_of(pixel);
    bool all = true;
    for (int k = 0; k < 2; ++k) all &= ray.place[k] >= owned_[k].x && ray.place[k] < owned_[k].y;
    if (inner) return all;
    for (int k = 0; k < 2; ++k) {
      all &= fmaf(-half_depth, fabsf(ray.slope[k]), fabsf(ray.place[k])) < edge(k);
    }
    return all & pass_.owns(pixel.x, pixel.y);
  }

  /// The tile's corner has the given positions. As floats, a voxel is 2⁻¹³³ along b and 2⁻³⁰ along
  /// c, and the offset from one plane to the next is 2⁻¹⁴⁷.
  __device__ Track track_of(const Crossing& ray, unsigned first_b, unsigned first_c) const {
    const auto start = [&](int k) {
      return fmaf(-half_depth, ray.slope[k], ray.place[k] - corner_[k]);
    };
    return {{fmaf(start(0), 0x1p-133F, __uint_as_float(first_b)),
             fmaf(start(1), 0x1p-30F, __uint_as_float(first_c))},
            {ray.slope[0] * 0x1p14F, ray.slope[1] * 0x1p117F}};
  }

  const Layout& layout_;
  RayPass pass_;
  float middle_;  ///< The slab's, along a. This and the rest count from the grid's middle.
  float corner_[2];
  float2 owned_[2];    ///< The tile owns the rays that cross the middle between these.
  RayForm places_[2];  ///< Where a ray crosses it, times RayPass::along.
};

}  // namespace conebeam::cuda::joseph
