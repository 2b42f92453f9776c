#pragma once

// The tiled back-projector, for Ampere and later. A block keeps a tile of voxels in registers. For
// each view, the tile's footprint (the pixels that it projects onto) is copied into a ring buffer
// in shared memory, which delivers four times as many samples as the texture units can.

#include "device/cuda/backprojection_kernel.hpp"

namespace conebeam::cuda::tiled {

inline constexpr int tile_width = 32;
inline constexpr int tile_height = 16;
inline constexpr int tile_depth = 32;

/// How a filtered pixel is stored. Every format keeps the difference to the next row beside the
/// value.
enum class Packing {
  half4,   ///< Halves, with the right neighbour too: one 8-byte load per update.
  half2,   ///< Halves: two 4-byte loads, from footprints half as large.
  float2,  ///< Floats: two 8-byte loads.
};

constexpr int pixel_bytes(Packing packing) { return packing == Packing::half2 ? 4 : 8; }

/// The pixels in a packed row. A row starts with a border pixel, and is a multiple of 16 bytes
/// long.
constexpr Index packed_columns(Index columns) { return round_up(columns + 1, 4); }

/// A footprint is copied in boxes of this many rows.
inline constexpr int box_rows = 8;

/// The widths of boxes, in pixels. They go up in steps of 16, so the narrowest decides how many
/// banks of shared memory lie between a pixel and the one below it.
struct Boxes {
  static constexpr int count = 8;
  int narrowest = 8;

  [[nodiscard]] constexpr int width(int index) const { return narrowest + 16 * index; }
  [[nodiscard]] constexpr int index_for(int pixels) const { return (pixels + 15 - narrowest) / 16; }
};

/// Chooses the widths with the fewest bank conflicts, when neighbouring voxels of a slice project
/// `rows_apart` rows apart. Level rays put half a warp's 4 × 4 voxels in one or two rows, and
/// oblique rays put them in three or four.
constexpr Boxes boxes_for(Packing packing, double rows_apart) {
  return {rows_apart < 0.28 || packing == Packing::half2 ? 8 : 6};
}

/// The half-precision kernels treat a run's projection as a straight line with equal steps. Where
/// depth changes too quickly for that, as in laminography, they start a new line after this many
/// voxels.
inline constexpr int short_line = 8;

/// The most rows or columns of a footprint that the kernels' fixed-point coordinates can hold. The
/// tilted loop of half4 holds fewer than the others, and a helix never runs that loop.
constexpr int max_footprint(Packing packing, bool helical) {
  return packing == Packing::half4 && !helical ? 64 : 128;
}

/// The number of views that are copied and released together, to share the cost of the barriers. It
/// is 1 on cards without the tensor copy engine, which have too little shared memory, and for a
/// helix, whose footprints are too large in a clinical scan.
constexpr int stage_views(Packing packing, bool bulk, bool helical) {
  return packing == Packing::half4 && bulk && !helical ? 2 : 1;
}

/// Helical weights are computed in every slice, but only at steps of this many voxels along x and
/// y.
inline constexpr int lattice_step = 16;

/// On a helix, each footprint comes with the half-precision weights of the tile's 3 × 2 lattice
/// nodes in every slice.
inline constexpr int tile_weight_bytes = 3 * 2 * tile_depth * 2;

/// A footprint's margin, in pixels, which allows for rounded and linearised coordinates.
inline constexpr float footprint_slack = 0.03F;

struct Settings {
  Packing packing;
  bool bulk;           ///< The tensor copy engine copies the footprints, and not cp.async.
  bool upright;        ///< A voxel's column and depth do not depend on its slice.
  double least_depth;  ///< The smallest depth of any voxel of any tile.
  int shared_bytes;    ///< The most shared memory that a block may have.
  Boxes boxes{};
  int line = tile_depth;  ///< The voxels in one straight line: `tile_depth` or `short_line`.
  bool helical = false;
};

/// The number of stages that fit in the ring, for a tile whose projection spans these columns and
/// rows. The kernel needs at least two.
int ring_stages(const Settings& settings, double columns, double rows);

/// Whether this build has the kernel for a compute capability (90 for sm_90), with bulk copies or
/// with cp.async.
bool is_available(int sm, bool bulk);

std::unique_ptr<BackprojectionKernel> make_backprojector(const Settings& settings, Index columns,
                                                         const Capacity& capacity,
                                                         cudaStream_t stream);

}  // namespace conebeam::cuda::tiled
