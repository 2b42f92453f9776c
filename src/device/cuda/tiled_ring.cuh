#pragma once

// The ring buffer in shared memory that supplies the tiled kernel with each view's footprint.

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "device/cuda/async_copy.cuh"
#include "device/cuda/tiled_runs.cuh"

namespace conebeam::cuda::tiled {

/// The packed batch, as tensor maps for the copy engine and as a plain array for cp.async.
struct PackedBatch {
  CUtensorMap by_width[Boxes::count];
  const std::byte* pixels;
  int columns;
  int rows;
  Boxes boxes;
};

/// The rectangle of a packed view that a tile needs.
struct alignas(16) Footprint {
  int column;
  int row;
  int view;
  short box;    ///< The width, as an index for Boxes::width().
  short boxes;  ///< The height, as a number of boxes.
};

/// Every step has its own two barriers, so none is ever reused and there are no phases to track.
struct StepBarriers {
  std::uint64_t filled;   ///< The step's footprints have arrived.
  std::uint64_t emptied;  ///< Every warp has finished with them.
};

/// The start of a block's shared memory. The ring takes the rest.
struct alignas(128) RingHeader {
  StagedView views[max_batch_views];
  StepBarriers barriers[max_batch_views];
  Footprint footprints[max_batch_views];
  int seen[max_batch_views / 32];  ///< How many of each 32 views see the tile.
  int largest_footprint;           ///< In bytes, including any helical weights.
};

constexpr int footprint_bytes(Packing packing, int width, int boxes) {
  return boxes * box_rows * width * pixel_bytes(packing);
}

#if __CUDA_ARCH__ >= 800

/// A ring can carry weights just before each footprint. This type is for every orbit but a helix,
/// and carries none.
struct NoWeights {
  static constexpr int bytes = 0;

  /// False if the view adds nothing to the tile, even though the tile may project onto the
  /// detector.
  __device__ bool sees(int /*view*/, Vec3 /*middle*/) const { return true; }
  __device__ void copy_in_bulk(int /*view*/, unsigned /*address*/,
                               std::uint64_t& /*filled*/) const {}
  __device__ void copy_in_pieces(int /*view*/, unsigned /*address*/) const {}
};

/// The ring advances in steps of stage_views() views. A step's footprints are copied by the tensor
/// copy engine if `bulk`, and otherwise by a warp with cp.async. Both fill whatever lies outside
/// the image with zeros.
template <Packing packing, bool bulk, class Weights = NoWeights>
class Ring {
 public:
  static constexpr int warps = RunTile::threads / 32;
  static constexpr int step_views = stage_views(packing, bulk, Weights::bytes > 0);

  /// Finds the tile's footprint in every view, and starts the first copies. Views in which the tile
  /// misses the detector would add zeros, and are left out. All threads must call the constructor.
  __device__ Ring(RingHeader& header, int ring_bytes, const PackedBatch& packed,
                  const FilteredBatch& batch, Vec3 middle, double depth_scale, Weights weights = {})
      : header_(header), packed_(packed), weights_(weights) {
    static_assert(max_batch_views <= RunTile::threads && step_views <= 2);
    const int view = threadIdx.x;
    std::optional<Footprint> footprint;
    if (view < batch.views && weights.sees(view, middle))
      footprint = footprint_in(view, batch, middle);
    const unsigned seeing = __ballot_sync(~0U, footprint.has_value());
    if (view % 32 == 0 && view < max_batch_views) header.seen[view / 32] = __popc(seeing);
    if (view == 0) header.largest_footprint = 0;
    __syncthreads();
    int slot = __popc(seeing & ((1U << view % 32) - 1));
    int slots = 0;
    for (int k = 0; k < max_batch_views / 32; ++k) {
      slots += header.seen[k];
      if (k < view / 32) slot += header.seen[k];
    }
    steps_ = (slots + step_views - 1) / step_views;
    if (steps_ == 0) return;
    if (footprint) describe(slot, *footprint, batch, middle, depth_scale);
    // An incomplete last step is padded with a copy of the last view, whose depth is scaled up
    // until its weight vanishes.
    if (footprint && slot + 1 == slots && slots % step_views != 0) {
      describe(slots, *footprint, batch, middle, 0x1p30);
    }
    // Meanwhile the last warps, which have no view, initialise the barriers. This is a loop because
    // an `if` would compile to a uniform predicate, under which compute-sanitizer's racecheck
    // reports writes that never happen.
#pragma unroll 1
    for (int step = RunTile::threads - 1 - view; step < steps_; step += RunTile::threads) {
      init_barrier(header.barriers[step].filled, bulk ? 1 : 32);
      init_barrier(header.barriers[step].emptied, lanes_arrive ? RunTile::threads : warps);
    }
    if constexpr (bulk) publish_barriers();
    __syncthreads();

    // Tiles near the axis have small footprints in every view, and so get a deeper ring.
    stages_ = min(ring_bytes / (step_views * header.largest_footprint), warps);
    if (stages_ < 2) __trap();  // The host's bound on footprints rules this out.
    lead_ = (stages_ + 1) / 2;
    if (const int own = threadIdx.x; own < steps_ * step_views) {
      header.views[own].pixels = shared_address(&header + 1) + Weights::bytes +
                                 own % (stages_ * step_views) * header.largest_footprint;
    }
    __syncthreads();
    next_turn_ = __shfl_sync(~0U, threadIdx.x / 32, 0);  // Tells the compiler that lanes agree.
    if (next_turn_ < lead_) fetch(next_turn_);
  }

  __device__ int steps() const { return steps_; }

  /// Adds every view to this thread's run, which lies at an offset from the tile's middle.
  template <class Run>
  __device__ void feed(Run& run, float dx, float dy) {
    constexpr int group_steps = Run::group_views / step_views;
    for (int first = 0; first < steps_; first += group_steps) {
      const int end = min(first + group_steps, steps_);
#pragma unroll 1
      for (int step = first; step < end; ++step) {
        const StagedView* views = acquire(step);
#pragma unroll
        for (int k = 0; k < step_views; ++k) run.add(StagedView(views[k]), dx, dy);
        release(step);
      }
      run.flush((end - first) * step_views);
    }
  }

 private:
  /// Waits for a step's pixels. The warps take turns to start the copies for a later step.
  __device__ const StagedView* acquire(int step) {
    if (step == next_turn_) {
      fetch(step + lead_);
      next_turn_ += warps;
    }
    await(header_.barriers[step].filled);
    return &header_.views[step * step_views];
  }

  __device__ void release(int step) {
    __syncwarp();
    if (lanes_arrive || threadIdx.x % 32 == 0) arrive(header_.barriers[step].emptied);
  }

  __device__ std::optional<Footprint> footprint_in(int view, const FilteredBatch& batch,
                                                   Vec3 middle) const {
    const ProjectionMatrix matrix = batch.matrices[view];
    const float inverse_depth = reciprocal(float(matrix.depth(middle)));
    const int column = int(float(matrix.column(middle)) * inverse_depth);
    const int row = int(float(matrix.row(middle)) * inverse_depth);
    const LocalView near = localise(matrix, middle, column, row);
    float2 low{INFINITY, INFINITY};
    float2 high{-INFINITY, -INFINITY};
#pragma unroll
    for (int corner = 0; corner < 8; ++corner) {
      const auto at = [&](const LocalForm& form) {
        const auto offset = [&](int bit, int size) {
          return (corner & bit ? 0.5F : -0.5F) * (size - 1);
        };
        return form(offset(1, tile_width), offset(2, tile_height)) + form.z * offset(4, tile_depth);
      };
      const float inverse = reciprocal(at(near.depth));
      const float2 pixel{at(near.column) * inverse, at(near.row) * inverse};
      low = {fminf(low.x, pixel.x), fminf(low.y, pixel.y)};
      high = {fmaxf(high.x, pixel.x), fmaxf(high.y, pixel.y)};
    }

    // Packed images have a border before their first row and column. Copies must start on a
    // multiple of 16 bytes.
    const int2 shift{column + 1, row + 1 - batch.first_row};
    const int left = (shift.x + __float2int_rd(low.x - footprint_slack)) & -piece_pixels;
    const int top = shift.y + __float2int_rd(low.y - footprint_slack);
    const int right =
        shift.x + __float2int_rd(high.x + footprint_slack) + (packing != Packing::half4);
    const int bottom = shift.y + __float2int_rd(high.y + footprint_slack);
    if (right < 0 || left >= packed_.columns || bottom < 0 || top >= packed_.rows) return {};
    return Footprint{left, top, view, short(packed_.boxes.index_for(right - left + 1)),
                     short((bottom - top) / box_rows + 1)};
  }

  __device__ void describe(int slot, Footprint footprint, const FilteredBatch& batch, Vec3 middle,
                           double depth_scale) {
    header_.footprints[slot] = footprint;
    const int width = packed_.boxes.width(footprint.box);
    atomicMax(&header_.largest_footprint,
              Weights::bytes + footprint_bytes(packing, width, footprint.boxes));
    const auto [u, v, d] = localise(batch.matrices[footprint.view], middle, footprint.column - 1,
                                    footprint.row - 1 + batch.first_row, depth_scale);
    const unsigned pitch = width * pixel_bytes(packing);
    header_.views[slot] = {u.x, u.y, u.constant, 0, d.x, d.y, d.constant, pitch, v, u.z, d.z};
  }

  /// One warp starts a step's copies, once all warps have released the earlier step that used the
  /// same stage.
  __device__ void fetch(int step) {
    if (step >= steps_) return;
    if (step >= stages_) await(header_.barriers[step - stages_].emptied);
    std::uint64_t& filled = header_.barriers[step].filled;
#pragma unroll 1
    for (int slot = step * step_views; slot < (step + 1) * step_views; ++slot) {
      if constexpr (bulk) {
        if (threadIdx.x % 32 == 0)
          copy_boxes(header_.footprints[slot], header_.views[slot].pixels, filled);
      } else {
        copy_pieces(header_.footprints[slot], header_.views[slot].pixels);
      }
    }
    if constexpr (bulk) {
      if (threadIdx.x % 32 == 0) arrive(filled);
    } else {
      arrive_after_copies(filled);
    }
    __syncwarp();
  }

  __device__ void copy_boxes(Footprint footprint, unsigned address, std::uint64_t& filled) const {
    const int box_bytes = footprint_bytes(packing, packed_.boxes.width(footprint.box), 1);
    weights_.copy_in_bulk(footprint.view, address - Weights::bytes, filled);
    expect_bytes(filled, box_bytes * footprint.boxes);
#pragma unroll 1
    for (int k = 0; k < footprint.boxes; ++k) {
      copy_box(address + k * box_bytes, packed_.by_width[footprint.box],
               {footprint.column, footprint.row + k * box_rows, footprint.view}, filled);
    }
  }

  /// The warp copies 16-byte pieces, four rows by eight pieces at a time.
  __device__ void copy_pieces(Footprint footprint, unsigned address) const {
    weights_.copy_in_pieces(footprint.view, address - Weights::bytes);
    const int lane = threadIdx.x % 32;
    const int width = packed_.boxes.width(footprint.box);
    const Index image_pitch = Index{packed_.columns} * pixel_bytes(packing);
    for (int x = lane % 8 * piece_pixels; x < width; x += 8 * piece_pixels) {
      const int column = footprint.column + x;
      const unsigned rows = unsigned(column) < unsigned(packed_.columns) ? packed_.rows : 0;
      int row = footprint.row + lane / 8;
      const std::byte* from = packed_.pixels +
                              (Index{footprint.view} * packed_.rows + row) * image_pitch +
                              Index{column} * pixel_bytes(packing);
      unsigned to = address + (lane / 8 * width + x) * pixel_bytes(packing);
#pragma unroll 2
      for (int k = 0; k < footprint.boxes * box_rows / 4; ++k) {
        copy_piece(to, from, unsigned(row) < rows);
        row += 4;
        from += 4 * image_pitch;
        to += 4 * width * pixel_bytes(packing);
      }
    }
  }

  /// Whether every lane, and not one per warp, arrives at the `emptied` barrier. Racecheck sees all
  /// copies except those of tensor boxes, and can verify them only if every lane releases a step
  /// for itself.
  static constexpr bool lanes_arrive = !bulk || Weights::bytes > 0;

  static constexpr int piece_pixels = 16 / pixel_bytes(packing);

  RingHeader& header_;
  const PackedBatch& packed_;
  Weights weights_;
  int steps_;
  int stages_;
  /// How many steps ahead copies are started. The remaining stages let warps drift apart.
  int lead_;
  int next_turn_;  ///< The step at which this warp next starts copies.
};

#endif

}  // namespace conebeam::cuda::tiled
