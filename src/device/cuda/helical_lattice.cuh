#pragma once

// Helical weights change quickly along the axis, but slowly across it. So they are computed for
// every slice, but only on a coarse lattice in x and y, and are interpolated in between. A pillar
// is the line along z through one node of that lattice.

#include <array>

#include "device/cuda/async_copy.cuh"
#include "device/cuda/local_helix.cuh"
#include "device/cuda/tiled_runs.cuh"

namespace conebeam::cuda::tiled {

/// The weights along one pillar through a layer of tiles, in one view.
struct alignas(16) Pillar {
  __half2 pairs[tile_depth / 2];
};

/// The pillars of all the tiles of a launch, as [view][layer of tiles][y][x]. Neighbouring
/// tiles share those on their borders.
struct Lattice {
  Pillar* pillars;
  int across;
  int down;
  int layers;

  [[nodiscard]] constexpr int first_pillar(int view, int layer) const {
    return (view * layers + layer) * across * down;
  }
};

#if __CUDA_ARCH__ >= 800

/// The `Weights` of a Ring for a helix. They are the tile's six pillars in one view, as [2][3].
class TilePillars {
 public:
  static constexpr int bytes = tile_weight_bytes;
  static_assert(bytes == 6 * sizeof(Pillar) && tile_width == 2 * lattice_step &&
                tile_height == lattice_step);

  __device__ TilePillars(const Lattice& lattice, const FilteredBatch& batch, const RunTile& tile)
      : lattice_(lattice),
        batch_(batch),
        first_(lattice.first_pillar(0, tile.first.z / tile_depth) +
               (tile.first.y * lattice.across + tile.first.x) / lattice_step) {}

  __device__ bool sees(int view, Vec3 middle) const {
    return localise(batch_.helix[view], middle).sees<RunTile>(batch_.window);
  }

  /// Starts the copy with the tensor copy engine. One thread calls it.
  __device__ void copy_in_bulk(int view, unsigned address, std::uint64_t& filled) const {
    expect_bytes(filled, bytes);
    copy_run(address, side(view, 0), bytes / 2, filled);
    copy_run(address + bytes / 2, side(view, 1), bytes / 2, filled);
  }

  /// Starts the copy with cp.async. A whole warp calls it.
  __device__ void copy_in_pieces(int view, unsigned address) const {
    constexpr int pieces = bytes / 16;
    if (const int lane = threadIdx.x % 32; lane < pieces) {
      copy_piece(address + 16 * lane, side(view, lane / (pieces / 2)) + lane % (pieces / 2), true);
    }
  }

 private:
  /// The three pillars along the tile's first (end = 0) or last (end = 1) edge in y.
  __device__ const uint4* side(int view, int end) const {
    return reinterpret_cast<const uint4*>(
        lattice_.pillars + (lattice_.first_pillar(view, 0) + first_ + end * lattice_.across));
  }

  const Lattice& lattice_;
  const FilteredBatch& batch_;
  int first_;
};

/// Interpolates the weights from a tile's pillars to each thread's run. The interpolation is two
/// small matrix products, and the tensor cores do them, because the inner loop has neither
/// instructions nor loads to spare. A warp reads the four pillars around it once, with four slices
/// of one pillar in each lane.
///
/// The PTX manual, under "Matrix Fragments for mma.m16n8k8", shows which lane holds which elements.
/// Lane 4 g + t must own the run at (x₀ + g, y₀ + t), where x₀ and y₀ are the same in all lanes.
class WeightInterpolator {
 public:
  /// The weights are produced in sections of this many slices.
  static constexpr int section = 8;
  static constexpr int sections = tile_depth / section;

  /// A view's weights after interpolation along y: at the two lattice nodes in x, and at each of
  /// the warp's four y.
  struct Sides {
    /// [first or second pair of every four slices]. The members x and y are the two halves of the
    /// run.
    uint2 quads[2];
    unsigned nonzero;  ///< A bit for each lane that read a nonzero weight.

    /// Whether any of the four pillars has a nonzero weight in a section.
    __device__ bool reach(int index) const {
      return (nonzero & 0x00550055U << (index / 2 + index % 2 * 8)) != 0;
    }
  };

  /// For the run at (x, y) in the tile.
  __device__ WeightInterpolator(int x, int y) {
    const int g = threadIdx.x % 32 / 4;
    const int t = threadIdx.x % 4;
    // Lane 4 g + t reads four slices, from 16 (t % 2) + 4 (g % 4) on, of pillar [t / 2][g / 4]
    // among the warp's four.
    const int pillar = t / 2 * 3 + x / lattice_step + g / 4;
    offset_ =
        keep_in_register(pillar * sizeof(Pillar) + t % 2 * 32 + g % 4 * 8 - TilePillars::bytes);
    const auto share = [&](float far) { return t / 2 == 1 ? far : 1 - far; };
    const auto in_half = [](int half, bool present, float value) {
      const unsigned bits = __half_as_ushort(__float2half(value));
      return keep_in_register(present ? bits << 16 * half : 0);
    };
    // Rows g and g + 8 of the first product are at y₀ + g / 2, for the even or the odd slices.
    const float of_y = share(float(y - t + g / 2) / lattice_step);
    along_y_ = {in_half(g % 2, t % 2 == 0, of_y), in_half(g % 2, t % 2 == 1, of_y)};
    // Rows g and g + 8 of the second product are at x₀ + g, for the first and the last four slices
    // of a section.
    const float of_x = share(float(x % lattice_step) / lattice_step);
    for (int k = 0; k < 2; ++k) {
      along_x_[k] = {in_half(0, t % 2 == k, of_x), in_half(1, t % 2 == k, of_x)};
    }
  }

  /// Interpolates a view's pillars along y. In shared memory they lie just before the view's
  /// pixels.
  __device__ Sides sides_in(const StagedView& view) const {
    const uint2 slices = load_pair(view.pixels + offset_);
    return {{product(along_y_, slices.x), product(along_y_, slices.y)},
            __ballot_sync(~0U, (slices.x | slices.y) != 0)};
  }

  /// The thread's weights in one section, two slices at a time.
  __device__ std::array<__half2, section / 2> weights(const Sides& sides, int index) const {
    const auto at_x = [&](uint2 halves) {
      return product(along_x_[index % 2], index / 2 == 0 ? halves.x : halves.y);
    };
    const uint2 early = at_x(sides.quads[0]);
    const uint2 late = at_x(sides.quads[1]);
    return {as_halves(early.x), as_halves(late.x), as_halves(early.y), as_halves(late.y)};
  }

 private:
  /// The product a[16][8] · b[8][8], in half precision. If either register of the result is passed
  /// as a `b`, it acts as the transpose of its eight rows.
  __device__ static uint2 product(uint2 a, unsigned b) {
    uint2 result;
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%5, %5};"
        : "=r"(result.x), "=r"(result.y)
        : "r"(a.x), "r"(a.y), "r"(b), "r"(0));
    return result;
  }

  unsigned offset_;
  uint2 along_y_;
  uint2 along_x_[2];
};

#endif

}  // namespace conebeam::cuda::tiled
