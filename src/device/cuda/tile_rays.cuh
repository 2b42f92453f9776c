#pragma once

// Finds the rays of one pass that a block's tile owns, and distributes them to a warp's lanes.

#include <cstdint>
#include <type_traits>

#include "device/cuda/joseph.cuh"
#include "device/cuda/ray_tiles.hpp"

namespace conebeam::cuda::joseph {

inline constexpr int cell_bytes = 4 * tile_planes;  ///< The bytes of one (b, c) in all the planes.
inline constexpr float half_depth = 0.5F * (tile_planes - 1);

/// The grid's plane that comes first in a slab's tiles. A slab of fewer than 32 planes is centred
/// in its tiles.
constexpr int first_plane(const PlaneSlab& slab) {
  return int(slab.planes.begin - (tile_planes - slab.planes.size()) / 2);
}

/// A block's tile, as [c][b][plane].
extern __shared__ __align__(cell_bytes) uint4 tile_memory[];

/// A ray's path through a tile.
///
/// A position is a fixed-point integer in units of 2⁻¹⁶ of a voxel, so its third byte is the whole
/// part. The position along b counts from the start of shared memory. The position along c has a
/// leading byte of 0x34. When their bits are read as floats, such integers and the planes' byte
/// offsets are evenly spaced, so one FMA both steps to any plane and rounds.
struct RayTrack {
  float start[2];
  float slope[2];  ///< The change per byte of a plane's offset.

  __device__ void move_along_c(int voxels) { start[1] += float(voxels) * 0x1p-30F; }

  /// The position along b (k = 0) or c (k = 1), in the plane at a byte offset.
  __device__ unsigned at(int k, unsigned offset) const {
    return __float_as_uint(fmaf(__uint_as_float(offset), slope[k], start[k]));
  }
};

/// Returns 128 plus the fraction of a fixed-point position.
__device__ inline float lifted_fraction(unsigned position) {
  unsigned bits;
  asm("lop3.b32 %0, %1, 0xFFFF, %2, 0xEA;"
      : "=r"(bits)
      : "r"(position), "r"(__float_as_uint(128.0F)));
  return __uint_as_float(bits);
}

/// A box of one pass's pixels that is to be searched for the tile's rays.
struct alignas(4) PixelBox {
  std::uint16_t pass;
  /// All its pixels belong to the pass, and all the rays that the tile owns meet the grid.
  bool inner;
  std::uint16_t column, row, width, height;
};

class TileRays {
 public:
  /// `first` is the voxel at the tile's corner.
  __device__ TileRays(const TileLaunch& launch, const int (&first)[2], const RayPass& pass)
      : layout_(launch.layout),
        pass_(pass),
        middle_(first_coordinate(layout_.size[0]) + float(first_plane(launch.slab)) + half_depth) {
    const TileAxis axes[]{launch.tiling.b, launch.tiling.c};
    for (int k = 0; k < 2; ++k) {
      corner_[k] = first_coordinate(layout_.size[k + 1]) + float(first[k]);
      owned_[k] = {corner_[k] + float(axes[k].drift),
                   corner_[k] + float(axes[k].drift + axes[k].owned)};
      places_[k] = pass_.miss(k, middle_, 0);
    }
  }

  /// Cuts the pixels that see the tile into `parts` runs of rows, and returns run number `part`.
  /// `pass` is the pass's index in the launch.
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
    const int lane = keep_in_register(threadIdx.x % 32);

    // If the pixels are going to be read, they are prefetched, so that the warp does not wait for
    // global memory.
    Pixel* view = views + Index{pass_.view} * layout_.rows * layout_.columns;
    if (std::is_const_v<Pixel> && lane < box.height) {
      const Pixel* row = view + (unsigned(box.row + lane) * layout_.columns + box.column);
      prefetch(row);
      prefetch(row + box.width - 1);
    }

    // The lanes test the pixels of the box, 32 at a time. The pixels that the tile owns collect in
    // a stack until there is one for every lane.
    const unsigned lower_lanes = keep_in_register((1U << lane) - 1);
    const float2 origin = centred(0, 0);
    const auto width = float(box.width);
    const auto wrapped = [width, inverse = reciprocal(width)](float pixels) {
      const float rows = floorf((pixels + 0.5F) * inverse);
      return float2{fmaf(-rows, width, pixels), rows};
    };
    const float2 first = centred(box.column, box.row);
    const float2 stride = wrapped(32);
    const float end_column = first.x + width;
    const unsigned first_b =
        keep_in_register(shared_address(tile_memory) / cell_bytes << 16 | bias);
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
            fast_sqrt(pass_.square_length(taken.x, taken.y)) * ray.inverse);
    }
  }

 private:
  /// A ray where it crosses the middle of the slab. Every tile computes the same bits, so exactly
  /// one tile owns the ray.
  struct Crossing {
    float inverse;  ///< 1 / RayPass::along.
    float place[2];
    float slope[2];
  };

  __device__ float2 centred(int column, int row) const {
    return {first_coordinate(layout_.columns) + float(column),
            first_coordinate(layout_.rows) + float(row)};
  }

  /// The distance from the grid's middle beyond which samples are zero.
  __device__ float edge(int k) const { return 0.5F * float(layout_.size[k + 1] + 1); }

  __device__ Crossing crossing_of(float2 pixel) const {
    Crossing ray{reciprocal(pass_.along(pixel.x, pixel.y))};
    for (int k = 0; k < 2; ++k) {
      ray.place[k] = __fmul_rn(places_[k](pixel.x, pixel.y), ray.inverse);
      ray.slope[k] = pass_.slopes[k](pixel.x, pixel.y) * ray.inverse;
    }
    return ray;
  }

  /// Computes PixelBox::inner. A pass's pixels form a convex set, so testing the pixels just beyond
  /// the corners is enough.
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

  /// `first_b` and `first_c` are the fixed-point positions of the tile's corner. Read as floats,
  /// one voxel is 2⁻¹³³ along b and 2⁻³⁰ along c, and the byte offset from one plane to the next is
  /// 2⁻¹⁴⁷.
  __device__ RayTrack track_of(const Crossing& ray, unsigned first_b, unsigned first_c) const {
    const auto start = [&](int k) {
      return fmaf(-half_depth, ray.slope[k], ray.place[k] - corner_[k]);
    };
    return {{fmaf(start(0), 0x1p-133F, __uint_as_float(first_b)),
             fmaf(start(1), 0x1p-30F, __uint_as_float(first_c))},
            {ray.slope[0] * 0x1p14F, ray.slope[1] * 0x1p117F}};
  }

  const AxisLayout& layout_;
  RayPass pass_;
  float middle_;  ///< The slab's middle along a. All these members count from the grid's middle.
  float corner_[2];
  float2 owned_[2];    ///< The tile owns the rays that cross the middle plane within these limits.
  RayForm places_[2];  ///< Where a ray crosses the middle plane, times RayPass::along.
};

}  // namespace conebeam::cuda::joseph
