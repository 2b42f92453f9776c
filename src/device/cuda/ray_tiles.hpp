#pragma once

// The tiled projector pair, for cards with enough shared memory. Its speed does not depend on the
// detector's pose, or on how far apart the views are.
//
// A block keeps a tile of the volume in shared memory, and traces the rays of many views through
// it. A tile is 32 planes deep, and each plane lies in its own bank. A thread takes one ray through
// all the planes, but each lane of a warp visits the planes in a different order. So there are no
// bank conflicts, wherever the rays go.
//
// A ray belongs to the tile in which it crosses the middle of the 32 planes. Tiles overlap by as
// much as a ray can drift from there, so a ray never leaves its own tile.

#include <optional>
#include <span>

#include "device/cuda/joseph.hpp"

namespace conebeam::cuda::joseph {

inline constexpr int tile_planes = 32;

inline constexpr int tile_threads = 512;

/// The most boxes of pixels that one block searches for its rays.
inline constexpr int most_boxes = 320;

/// The shared memory, in front of the tile, that holds the boxes and pixels still to be traced.
inline constexpr int pending_work_bytes = 12 * most_boxes + 16 * tile_threads + 128;

/// How tiles cover one of the axes b and c.
struct TileAxis {
  int drift;  ///< The voxels by which a ray can move between the middle and either end.
  int owned;  ///< The voxels from one tile to the next.
  int tiles;
  float slope;  ///< The most voxels by which a ray moves from one plane to the next.

  /// The voxels that a tile holds along this axis, with its overlap.
  [[nodiscard]] constexpr int cells() const { return owned + 2 * drift + 1; }

  /// The first voxel that a tile holds. Tile 0 starts outside the grid, because it owns the rays
  /// that only just reach the grid.
  [[nodiscard]] constexpr int first_cell(int tile) const { return tile * owned - 2 * drift - 1; }
};

struct Tiling {
  TileAxis b;
  TileAxis c;
  /// The arrays in each tile and each slab, one after another. The transpose uses one for each
  /// MagnitudeBand.
  int layers;
  int most_bytes;  ///< The most shared memory that any tile may take on this card.
};

/// The most rays of a pass that can touch one voxel. It is infinite if tiles cannot serve the pass,
/// as when its source is among the planes.
float rays_per_voxel(const RayPass& pass, const AxisLayout& layout);

/// The tiling with the fewest tiles that suits these passes. Returns nothing if `bytes` of shared
/// memory cannot hold a tile of a useful size.
std::optional<Tiling> choose_tiling(std::span<const RayPass> passes, const AxisLayout& layout,
                                    int layers, int bytes);

/// Up to 32 planes, or the part of them that some rows of tiles cover. `cells` is a copy of them in
/// global memory, as [c][b][plane] with four bytes to a cell, in which b starts at −1.
struct PlaneSlab {
  Range planes;
  Range tile_rows;
  Range rows;  ///< The voxels along c that the copy holds.
  void* cells;
};

constexpr Index slab_row_cells(const AxisLayout& layout) {
  return Index{layout.size[1] + 1} * tile_planes;
}

/// The arguments of one launch, forward or transposed.
struct TileLaunch {
  AxisLayout layout;
  Tiling tiling;
  PlaneSlab slab;
  PassTable passes;
  int multiprocessors;
  cudaStream_t stream;
};

/// Fills the slab's cells from the volume. If `bound` limits the voxels' magnitudes, the cells are
/// halves, and otherwise floats.
void copy_slab(const TileLaunch& launch, std::optional<float> bound, const float* volume);

/// Adds the slab's part of each ray's line integral to the views.
void project_tiles(const TileLaunch& launch, std::optional<float> bound, float* views);

/// Voxels down to 2⁻ⁿ of the bound, for this n, keep all the bits of a half.
inline constexpr int octaves_of_halves = 24;

/// The transpose sums in integers, because shared memory adds integers atomically in one step, and
/// the result does not depend on the order. The largest term has this many bits.
inline constexpr int term_bits = 18;

/// To avoid overflow, rays_per_voxel() summed over the passes of a launch must not exceed this.
inline constexpr float most_terms = 0.99F * (1 << (31 - term_bits));

/// The pixels of a range of magnitudes, which are summed at a scale of their own.
struct MagnitudeBand {
  float least;  ///< The smallest magnitude, which is above 0.
  float bound;  ///< The magnitudes are below this.
};

/// A band may span this many powers of two. Its smallest terms then keep about seven bits.
inline constexpr int octaves_of_band = 10;

/// Adds the transpose to the slab's part of the volume, with one band of magnitudes in each layer.
/// The bands must adjoin, from the largest down. No ray may be longer than `longest_step` from one
/// plane to the next. The slab's cells must be zeros, and are zeros again afterwards.
void project_tiles_back(const TileLaunch& launch, std::span<const MagnitudeBand> bands,
                        float longest_step, const float* views, float* volume);

}  // namespace conebeam::cuda::joseph
