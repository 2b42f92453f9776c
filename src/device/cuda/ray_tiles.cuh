#pragma once

// What both directions of the tiled projectors share: a slab, a block's tile of it, and the launch.

#include <algorithm>

#include "device/cuda/runtime.hpp"
#include "device/cuda/tile_rays.cuh"

namespace conebeam::cuda::joseph {

/// for_slab() calls visit(plane, b, c, index among the slab's cells) for this thread's share of a
/// slab, in a launch of slab_blocks() blocks of this many threads. A warp takes 8 planes of 4
/// voxels, so it reads and writes whole or half 32-byte sectors, whichever axis is x.
inline constexpr int slab_threads = 256;

inline dim3 slab_blocks(const AxisLayout& layout, const PlaneSlab& slab) {
  return {unsigned(divide_up(layout.size[1] + 1, 32) * slab.rows.size())};
}

template <class Visit>
__device__ void for_slab(const AxisLayout& layout, const PlaneSlab& slab, const Visit& visit) {
  const int across = (layout.size[1] + 32) / 32;
  const int row = blockIdx.x / across;
  const int plane = threadIdx.x / 32 % 4 * 8 + threadIdx.x % 8;
#pragma unroll
  for (int more = 0; more < 32; more += 8) {
    const int column =
        blockIdx.x % across * 32 + more + threadIdx.x / 128 * 4 + threadIdx.x / 8 % 4;
    if (column > layout.size[1]) return;
    visit(first_plane(slab) + plane, column - 1, int(slab.rows.begin) + row,
          row * slab_row_cells(layout) + column * tile_planes + plane);
  }
}

/// How a launch's passes are divided among blocks. Each pass is cut into `parts` boxes of pixels,
/// and a block takes `per_block` boxes.
struct BoxPartition {
  int parts;
  int per_block;
  /// The bytes in a row of a tile. As a kernel argument, this value is added to an address at no
  /// cost.
  unsigned row_bytes;
};

class RayTile {
 public:
  __device__ RayTile(const TileLaunch& launch, BoxPartition shares)
      : launch_(launch),
        shares_(shares),
        boxes_(min(shares.per_block,
                   launch.passes.count * shares.parts - int(blockIdx.y) * shares.per_block)),
        first_{launch.tiling.b.first_cell(blockIdx.x % launch.tiling.b.tiles),
               launch.tiling.c.first_cell(int(launch.slab.tile_rows.begin) +
                                          blockIdx.x / launch.tiling.b.tiles)} {
    static_assert(most_boxes <= tile_threads);
    if (threadIdx.x < boxes_) {
      const int item = blockIdx.y * shares.per_block + threadIdx.x;
      const int pass = item / shares.parts;
      pending_work().boxes[threadIdx.x] = TileRays(launch, first_, launch.passes.first[pass])
                                              .box(pass, item % shares.parts, shares.parts);
    }
    if (threadIdx.x == 0) pending_work().next_box = 0;
#pragma unroll
    for (int k = 0; k < tile_planes; ++k) offsets[k] = keep_in_register(4 * (threadIdx.x % 32 ^ k));
  }

  __device__ void clear() const {
    const int pieces =
        launch_.tiling.layers * launch_.tiling.c.cells() * row_bytes() / sizeof(uint4);
    for (int k = threadIdx.x; k < pieces; k += tile_threads) tile_memory[k] = {};
  }

  __device__ unsigned row_bytes() const { return shares_.row_bytes; }

  /// The shared-memory address of the voxel at the whole parts of a RayTrack's positions b and c,
  /// in the plane at `offset`.
  __device__ unsigned address(unsigned b, unsigned c, unsigned offset) const {
    return __dp2a_hi(row_bytes(), c, __dp2a_hi(unsigned{cell_bytes}, b, offset));
  }

  /// Divides the tile among the block's threads in units of Piece. Calls visit(the piece's index, a
  /// pointer to the same piece of the slab's cells). The pointer is null for a piece outside the
  /// slab.
  template <class Piece, class Visit>
  __device__ void for_pieces(const Visit& visit) const {
    constexpr int pieces = cell_bytes / sizeof(Piece);
    const AxisLayout& layout = launch_.layout;
    const Tiling& tiling = launch_.tiling;
    const PlaneSlab& slab = launch_.slab;
    const int row_pieces = tiling.b.cells() * pieces;
    const int slab_pieces = (layout.size[1] + 1) * pieces;
    const int rows = int(slab.rows.size());

    // A warp takes half of a row at a time.
    const int half = (row_pieces + 63) / 64 * 32;
    for (int part = threadIdx.x / 32; part < 2 * tiling.c.cells() * tiling.layers;
         part += tile_threads / 32) {
      const int layer = part / 2 >= tiling.c.cells();
      const int down = first_[1] + part / 2 - layer * tiling.c.cells() - int(slab.rows.begin);
      const unsigned present = down >= 0 && down < rows ? slab_pieces : 0;
      Piece* row = static_cast<Piece*>(slab.cells) + Index{layer * rows + down} * slab_pieces;
      const int end = min((part % 2 + 1) * half, row_pieces);
#pragma unroll 4
      for (int k = part % 2 * half + threadIdx.x % 32; k < end; k += 32) {
        const unsigned across = (first_[0] + 1) * pieces + k;
        visit(part / 2 * row_pieces + k, across < present ? row + across : nullptr);
      }
    }
  }

  /// Calls visit(track, the ray's pixel in `views`, its length in mm from plane to plane) for each
  /// ray of the block's passes that the tile owns. `bias` is added to the track's fixed-point
  /// positions. The block must have been synchronised.
  template <int bias, class Pixel, class Visit>
  __device__ void for_rays(Pixel* views, const Visit& visit) const {
    float2* stack = pending_work().stacks[0] + keep_in_register(threadIdx.x / 32 * 64);
    while (true) {
      const int next =
          __shfl_sync(~0U, threadIdx.x % 32 == 0 ? atomicAdd(&pending_work().next_box, 1) : 0, 0);
      if (next >= boxes_) return;
      const PixelBox box = pending_work().boxes[next];
      if (box.height == 0) continue;
      TileRays(launch_, first_, launch_.passes.first[box.pass])
          .for_box<bias>(box, stack, views, visit);
    }
  }

  /// The order in which this thread visits the planes, as their offsets in bytes.
  unsigned offsets[tile_planes];

 private:
  struct PendingWork {
    float2 stacks[tile_threads / 32][64];
    PixelBox boxes[most_boxes];
    int next_box;
  };
  static_assert(sizeof(PendingWork) <= pending_work_bytes);

  __device__ static PendingWork& pending_work() {
    __shared__ PendingWork block;
    return block;
  }

  const TileLaunch& launch_;
  BoxPartition shares_;
  int boxes_;
  int first_[2];  ///< The voxel at the tile's corner.
};

/// Runs kernel(launch, shares, arguments...) on all the slab's tiles.
template <class Kernel, class... Arguments>
void launch_tiles(const TileLaunch& launch, Kernel kernel, Arguments... arguments) {
  // A block needs a few rounds of work to repay loading its tile, and the card needs many blocks so
  // that its multiprocessors finish together.
  constexpr int warps = tile_threads / 32;
  const Index tiles = launch.tiling.b.tiles * launch.slab.tile_rows.size();
  const int parts = std::clamp(3 * warps / launch.passes.count, 1, 8);
  const Index items = launch.passes.count * parts;
  constexpr int waves = 2;
  const Index groups =
      std::max(divide_up(waves * launch.multiprocessors, tiles), divide_up(items, most_boxes));
  const Index per_block = std::max<Index>(divide_up(items, groups), 2 * warps);
  const int bytes =
      launch.tiling.b.cells() * launch.tiling.c.cells() * launch.tiling.layers * cell_bytes;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             launch.tiling.most_bytes),
        "reserving shared memory");
  kernel<<<dim3(tiles, divide_up(items, per_block)), tile_threads, bytes, launch.stream>>>(
      launch, BoxPartition{parts, int(per_block), unsigned(launch.tiling.b.cells() * cell_bytes)},
      arguments...);
}

}  // namespace conebeam::cuda::joseph
