#pragma once

// Copies a block's footprints on the packed views into shared memory, one stage ahead of their use.
// A footprint is the run of lines that the block's voxels project onto, and a stage is a few views.

#include "device/cuda/async_copy.cuh"
#include "device/cuda/planar_fdk.hpp"
#include "device/cuda/planar_lines.hpp"

namespace conebeam::cuda::planar {

inline constexpr int ring_threads = 32 * block_tiles * block_tiles;

/// The views in a stage. A block waits once for each stage, so long stages are faster where they
/// fit.
inline constexpr int short_stage = 4;
constexpr int long_stage(bool bulk) { return bulk ? 12 : 8; }

/// A margin in pixels, which is many times the float rounding error near a block's middle.
inline constexpr float shadow_slack = 1e-3F;

/// Half the width of the projection of the centres of width × height voxels, plus the margin.
__host__ __device__ inline double half_shadow(const PlanarView& view, int width, int height) {
  return 0.5 * (fabs(view.per_x) * (width - 1) + fabs(view.per_y) * (height - 1)) + shadow_slack;
}

/// The largest distance between the projections of a block's middle and of a tile's middle, plus
/// the margin.
__host__ __device__ inline double half_travel(const PlanarView& view, int tile_width) {
  return half_shadow(view, (block_tiles - 1) * tile_width + 1, (block_tiles - 1) * tile_height + 1);
}

/// A tile's windows are centred on its projection. They start this many lines before the line just
/// below the projection of the tile's middle.
constexpr int lead_of(int windows) { return windows * window / 2 - 1; }

/// One view in a block's local coordinates. Voxels count from the block's middle, and lines from
/// the first line in the view's slot.
struct alignas(16) SlotView {
  float per_x, per_y;
  float start;  ///< The projection of the block's middle, minus lead_of().
};

/// The tables at the start of a block's shared memory. The views' slots follow them.
struct alignas(128) RingTables {
  SlotView views[ring_threads];
  int2 footprints[ring_threads];  ///< The first packed line, and the number of lines.
  std::uint64_t arrived[batch_views / short_stage];
  int seen_by_warp[ring_threads / 32];
};

/// A batch of views as [view][line][slice].
struct PackedViews {
  std::byte* lines;
  const PlanarView* views;
  int view_count;
  int columns;
  Tiling tiling;
};

#if __CUDA_ARCH__ >= 800

/// Every thread of the block constructs a ViewRing, and acquires every stage in order.
template <int tile_width, int slices, bool bulk, int stage_views>
class ViewRing {
 public:
  /// The block's middle is in the voxel indices of the grid.
  __device__ ViewRing(RingTables& tables, const PackedViews& packed, double2 middle)
      : tables_(tables), packed_(packed) {
    if (threadIdx.x < batch_views / short_stage) {
      init_barrier(tables.arrived[threadIdx.x], bulk ? stage_views : ring_threads);
    }
    if constexpr (bulk) publish_barriers();
    // The shuffle shows the compiler that loops over the stages are uniform.
    stages_ = __shfl_sync(~0U, (list_views(middle) + stage_views - 1) / stage_views, 0);
    __syncthreads();
    if (stages_ > 0) fetch(0);
  }

  __device__ int stages() const { return stages_; }
  __device__ int slot_bytes() const { return packed_.tiling.slot_lines * line_bytes(slices); }

  /// Waits for a stage, and returns the address of its first slot. The previous stage's slots may
  /// then be overwritten.
  __device__ unsigned acquire(int stage) {
    __syncthreads();
    if (stage + 1 < stages_) fetch(stage + 1);
    await(tables_.arrived[stage]);
    return slot(stage, 0);
  }

 private:
  __device__ unsigned slot(int stage, int k) const {
    return shared_address(&tables_ + 1) + (stage % 2 * stage_views + k) * slot_bytes();
  }

  /// Lists, in order, the views in which the block projects onto the detector, and returns their
  /// number. The work is in double, so the local coordinates that are left for floats are small
  /// however wide the detector is.
  __device__ int list_views(double2 middle) {
    static_assert(batch_views <= ring_threads && batch_views % stage_views == 0);
    const int index = threadIdx.x;
    const PlanarView view = packed_.views[min(index, packed_.view_count - 1)];
    const double column = view.per_x * middle.x + view.per_y * middle.y + view.first_column;
    const double half = half_shadow(view, block_tiles * tile_width, block_tiles * tile_height);
    const bool seen =
        index < packed_.view_count && column + half > -1 && column - half < packed_.columns;

    const unsigned in_warp = __ballot_sync(~0U, seen);
    if (index % 32 == 0) tables_.seen_by_warp[index / 32] = __popc(in_warp);
    const int count = __syncthreads_count(seen);
    const Tiling& tiling = packed_.tiling;
    if (seen) {
      int place = __popc(in_warp & ((1U << index % 32) - 1));
      for (int warp = 0; warp < index / 32; ++warp) place += tables_.seen_by_warp[warp];
      const double start = column - lead_of(tiling.windows);
      const double first = floor(start - half_travel(view, tile_width));
      const double last = floor(start + half_travel(view, tile_width));
      tables_.views[place] = {float(view.per_x), float(view.per_y), float(start - first)};
      tables_.footprints[place] = {
          index * int(tiling.view_lines(packed_.columns)) + tiling.slot_lines + int(first),
          int(last - first) + tiling.windows * window};
    }
    // The last stage is padded with empty views, which read the zeros of the first view's border.
    if (index >= count) {
      tables_.views[index] = {};
      tables_.footprints[index] = {0, tiling.windows * window};
    }
    return count;
  }

  __device__ void fetch(int stage) {
    const int warp = threadIdx.x / 32;
    if (bulk && (warp >= stage_views || threadIdx.x % 32 > 0)) return;
    const int k = bulk ? warp : warp % stage_views;
    const int2 footprint = tables_.footprints[stage * stage_views + k];
    const std::byte* from = packed_.lines + Index{footprint.x} * line_bytes(slices);
    const int bytes = footprint.y * line_bytes(slices);
    std::uint64_t& barrier = tables_.arrived[stage];
    if constexpr (bulk) {
      expect_bytes(barrier, bytes);
      copy_run(slot(stage, k), from, bytes, barrier);
      arrive(barrier);
    } else {
      constexpr int sharers = ring_threads / stage_views;
      for (int at = 16 * (warp / stage_views * 32 + threadIdx.x % 32); at < bytes;
           at += 16 * sharers) {
        copy_piece(slot(stage, k) + at, from + at, true);
      }
      arrive_after_copies(barrier);
    }
  }

  RingTables& tables_;
  const PackedViews& packed_;
  int stages_;
};

#endif

}  // namespace conebeam::cuda::planar
