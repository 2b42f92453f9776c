#pragma once

// The back-projector for Ampere and later. A block owns a tile of voxels, in registers. For each
// view, the tile's footprint is copied into a ring in shared memory, which delivers four times the
// samples that the texture units can.

#include "device/cuda/backprojection_kernel.hpp"

namespace conebeam::cuda::tiled {

inline constexpr int tile_width = 32;
inline constexpr int tile_height = 16;
inline constexpr int tile_depth = 32;

/// How a filtered pixel is stored. Each keeps the difference to the next row beside the value.
enum class Packing {
  half4,   ///< Halves, with its right neighbour too: one 8-byte load an update.
  half2,   ///< Halves: two 4-byte loads, from footprints half as large.
  float2,  ///< Floats: two 8-byte loads.
};

constexpr int pixel_bytes(Packing packing) { return packing == Packing::half2 ? 4 : 8; }

/// Pixels in a packed row. It starts with a border pixel, and is a multiple of 16 bytes long.
constexpr Index packed_columns(Index columns) { return round_up(columns + 1, 4); }

/// A footprint is copied in boxes of this many rows.
inline constexpr int box_rows = 8;

/// Boxes are 8, 24, 40... pixels wide. That puts a column of the next row in distant banks.
inline constexpr int box_widths = 8;
constexpr int box_width(int index) { return 8 + 16 * index; }
constexpr int box_for(int pixels) { return (pixels + 7) / 16; }

/// The most rows or columns of a footprint, which is what the kernels' coordinates can hold.
constexpr int max_footprint(Packing packing) { return packing == Packing::half4 ? 64 : 128; }

/// Views that arrive and leave together, to share the cost of the barriers. Cards without the copy
/// engine have too little shared memory for that.
constexpr int stage_views(Packing packing, bool bulk) {
  return packing == Packing::half4 && bulk ? 2 : 1;
}

/// A footprint allows this much, in pixels, for rounded and linearised coordinates.
inline constexpr float footprint_slack = 0.03F;

struct Settings {
  Packing packing;
  bool bulk;           ///< Copy with the tensor engine, and not with cp.async.
  bool upright;        ///< A voxel's column and depth do not depend on its slice.
  double least_depth;  ///< Of any voxel of any tile.
  int shared_bytes;    ///< The most that a block may have.
};

/// The stages of the ring, for a tile whose image spans so many pixels. It needs two.
int ring_stages(Packing packing, bool bulk, double columns, double rows, int shared_bytes);

/// Whether this build holds the kernel for a card, such as sm = 90, with either way of copying.
bool is_available(int sm, bool bulk);

std::unique_ptr<BackprojectionKernel> make_backprojector(const Settings& settings, Index columns,
                                                         const Capacity& capacity,
                                                         cudaStream_t stream);

}  // namespace conebeam::cuda::tiled
