#pragma once

// The projector pair for cards with enough shared memory. It serves a detector in any pose at the
// same speed, and however far apart the views are.
//
// A block keeps a tile of the volume in shared memory, and runs the rays of many views through it.
// A tile is 32 planes deep, and each plane lies in a bank of its own. A thread takes one ray
// through all the planes, but each lane of a warp visits them in a different order. So no two lanes
// ever meet in a bank, wherever their rays go.
//
// A ray belongs to the tile in which it crosses the middle of the 32 planes. Tiles overlap by as
// much as a ray can drift from there, so that it never leaves its own.

#include <optional>
#include <span>

#include "device/cuda/joseph.hpp"

namespace conebeam::cuda::joseph {

inline constexpr int tile_planes = 32;

inline constexpr int tile_threads = 512;

/// The most boxes of pixels that one block tries.
inline constexpr int most_boxes = 320;

/// The shared memory, before a tile, in which boxes and pixels wait for their turn.
inline constexpr int waiting_bytes = 12 * most_boxes + 16 * tile_threads + 128;

/// How tiles cover one of the axes b and c.
struct TileAxis {
  int drift;  ///< The voxels by which a ray can move between the middle and either end.
  int owned;  ///< The voxels from one tile to the next.
  int tiles;
  float slope;  ///< The most voxels by which a ray moves from one plane to the next.

  /// Those that a tile holds.
  [[nodiscard]] constexpr int cells() const { return owned + 2 * drift + 1; }

  /// The first voxel that a tile holds. The first tile owns rays that only just reach the grid.
  [[nodiscard]] constexpr int first_cell(int tile) const { return tile * owned - 2 * drift - 1; }
};

struct Tiling {
  TileAxis b;
  TileAxis c;
  int layers;      ///< Arrays in each tile and each slab, one after the other.
  int most_bytes;  ///< Of any tile on this card.
};

/// The most rays of a pass that can touch one voxel. It is infinite if tiles cannot serve the pass,
/// as when its source is among the planes.
float rays_per_voxel(const RayPass& pass, const Layout& layout);

/// The fewest tiles that suit some passes, if so many bytes hold tiles of a useful size.
std::optional<Tiling> choose_tiling(std::span<const RayPass> passes, const Layout& layout,
                                    int layers, int bytes);

/// Up to 32 planes, or the part of them that some rows of tiles hold. Its `cells` are a copy in the
/// card's memory as [c][b][plane], of four bytes each, in which b starts at −1.
struct Slab {
  Range planes;
  Range tile_rows;
  Range rows;  ///< Along c.
  void* cells;
};

constexpr Index slab_row_cells(const Layout& layout) {
  return Index{layout.size[1] + 1} * tile_planes;
}

/// One launch of either direction.
struct TileLaunch {
  Layout layout;
  Tiling tiling;
  Slab slab;
  Passes passes;
  int multiprocessors;
  cudaStream_t stream;
};

/// Fills the slab's cells. With a bound on the voxels' magnitudes they are halves, and else floats.
void copy_slab(const TileLaunch& launch, std::optional<float> bound, const float* volume);

/// Adds that copy's part of each ray to the views.
void project_tiles(const TileLaunch& launch, std::optional<float> bound, float* views);

/// Voxels that are up to 2 to this power smaller than the bound keep all the bits of a half.
inline constexpr int octaves_of_halves = 24;

/// The transpose sums in integers. Unlike floats, shared memory adds them in one step, and their
/// order does not matter. The largest term has this many bits.
inline constexpr int term_bits = 18;

/// So the passes of one launch may have this many rays_per_voxel() in all.
inline constexpr float most_terms = 0.99F * (1 << (31 - term_bits));

/// The pixels of a range of magnitudes, which are summed at a scale of their own.
struct PixelBand {
  float least;  ///< Above 0.
  float bound;  ///< They are below this.
};

/// A band may span so many octaves. Its smallest terms then keep about seven bits.
inline constexpr int octaves_of_band = 10;

/// Adds the transpose to the slab's part of the volume, for a band of pixels in each layer. The
/// bands adjoin, from the largest down. No ray is longer than `longest_step` from one plane to the
/// next. The slab's cells must be zeros, and are left so.
void project_tiles_back(const TileLaunch& launch, std::span<const PixelBand> bands,
                        float longest_step, const float* views, float* volume);

}  // namespace conebeam::cuda::joseph
