#pragma once

// The matrix products of planar_lines.hpp on the tensor cores of sm_80 and later.
//
// A warp sums 16 points. The points are neighbours, so in any step their weights are zero outside a
// window or two. The warp builds those weights in registers, and loads the window's cells straight
// into the registers that the mma instruction reads. The L1 cache shares the cells among a block's
// warps.

#include "device/cuda/planar_halves.cuh"
#include "device/cuda/planar_lines.hpp"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda::planar {

/// A line's values in the slices of one cell.
struct CellLine {
  float values[Cell::slices]{};
};

/// A thread fills one cell from source(step, line, first slice), which gives a CellLine.
template <class Source>
__global__ void fill_cells(Lines lines, bool across_steps, Source source) {
  const int pairs = lines.pairs();
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= lines.steps * pairs) return;
  const int step = across_steps ? index % lines.steps : index / pairs;
  const int pair = across_steps ? index / lines.steps : index % pairs;
  const auto line = [&](int k) {
    return k < lines.count ? source(step, k, blockIdx.y * Cell::slices) : CellLine{};
  };
  const CellLine even = line(2 * pair);
  const CellLine odd = line(2 * pair + 1);
  const auto at = [&](int s) { return pair_of(even.values[s], odd.values[s]); };
  lines.cells[(Index{step} * gridDim.y + blockIdx.y) * pairs + pair] = {
      {{at(0), at(1), at(2), at(3)}, {at(4), at(5), at(6), at(7)}}};
}

/// `across_steps` says that the source is contiguous from step to step, not from line to line.
template <class Source>
void pack(Lines lines, bool across_steps, const Source& source, cudaStream_t stream) {
  constexpr int threads = 256;
  const dim3 grid(divide_up(Index{lines.steps} * lines.pairs(), threads), depth / Cell::slices);
  fill_cells<<<grid, threads, 0, stream>>>(lines, across_steps, source);
  check(cudaGetLastError(), "packing slices");
}

/// A block's points form a square, with a tile of 16 for each warp.
inline constexpr int block_side = 16;
inline constexpr int block_threads = 32 * block_side;

/// One warp's sums.
class WarpProduct {
 public:
  /// The slices that finish() hands out at a time.
  static constexpr int round_slices = 32;

  /// A tile has 1, 2 or 4 rows.
  __device__ WarpProduct(const Lines& lines, int tile_rows)
      : tile_rows_(tile_rows),
        group_quads_(2 * lines.pairs()),
        quads_(lines.cells->quads + lane() / 8 * group_quads_ + lane() % 4 * 2 + lane() / 4 % 2) {}

  __device__ static int lane() { return threadIdx.x % 32; }

  /// The position within the block of the k-th point of this warp's tile.
  __device__ int2 point(int k) const {
    const int warp = threadIdx.x / 32;
    const int width = block_side / tile_rows_;
    return {warp % tile_rows_ * width + k % width, warp / tile_rows_ * tile_rows_ + k / width};
  }

  /// Each thread supplies the weights of two points in one row, own_point(0) and own_point(1), for
  /// two lines of the window, own_line() and the next.
  __device__ int2 own_point(int k) const { return point(lane() / 8 * 4 + lane() / 4 % 2 + 2 * k); }
  __device__ static int own_line() { return lane() % 4 * 2; }

  /// Adds one window of a step. `first_line` must be even.
  __device__ void add(int step, int first_line, PackedHalves first_weights,
                      PackedHalves second_weights) {
    const uint4* quads = quads_ + (step * (depth / Cell::slices) * group_quads_ + first_line);
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const uint4 quad = __ldg(quads + round * (round_slices / Cell::slices) * group_quads_);
      multiply(sums_[round][0][0], {quad.x, quad.y}, first_weights);
      multiply(sums_[round][0][1], {quad.x, quad.y}, second_weights);
      multiply(sums_[round][1][0], {quad.z, quad.w}, first_weights);
      multiply(sums_[round][1][1], {quad.z, quad.w}, second_weights);
    }
  }

  /// The whole block calls this. For each round of slices it calls use(first slice, sum), where
  /// sum(point, slice within the round) is any of the block's sums.
  template <class Use>
  __device__ void finish(const Use& use) const {
    // The odd pitches spread both rows and columns over the banks.
    __shared__ float staged[round_slices][block_side * (block_side + 1) + 1];
    const auto sum = [&](int2 at, int slice) -> float& {
      return staged[slice][at.y * (block_side + 1) + at.x];
    };
    const int2 first = point(lane() % 4 * 4);
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      if (round > 0) __syncthreads();
#pragma unroll
      for (int s = 0; s < 4; ++s) {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          sum({first.x + k, first.y}, lane() / 4 * 4 + s) =
              sums_[round][s / 2][k / 2][s % 2 * 2 + k % 2];
        }
      }
      __syncthreads();
      use(round * round_slices, sum);
    }
  }

 private:
  static constexpr int rounds = depth / round_slices;

  int tile_rows_;
  int group_quads_;
  const uint4* quads_;
  float sums_[rounds][2][2][4]{};  ///< [round][pair of slices][own point][fragment].
};

}  // namespace conebeam::cuda::planar
