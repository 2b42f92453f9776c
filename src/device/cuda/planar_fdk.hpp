#pragma once

// Step 3 of a planar FdkJob, as matrix products on the tensor cores of sm_80 and later.

#include <optional>
#include <vector>

#include "device/cuda/backprojection_kernel.hpp"
#include "device/planar.hpp"

namespace conebeam::cuda::planar {

/// The most views in one launch, which is a whole number of stages. Each launch reads and writes
/// its whole part of the volume.
inline constexpr int batch_views = 504;

/// A launch takes one of these two numbers of slices. A deep launch is faster per slice.
inline constexpr int deep = 128;
inline constexpr int shallow = 32;

/// A warp sums a tile of voxels that is 4 or 6 wide, and a block has 4 × 4 tiles.
inline constexpr int tile_height = 4;
inline constexpr int block_tiles = 4;

/// A packed line holds all the slices of one detector column, in half precision. Its padding puts
/// any eight consecutive lines in different banks of shared memory.
constexpr int line_bytes(int slices) { return 2 * slices + 16; }

/// How launches of one depth are laid out.
struct Tiling {
  int slices;
  int tile_width;
  int windows;     ///< The number of windows that cover a tile's projection.
  int slot_lines;  ///< The number of lines that cover the windows of all of a block's tiles.
  /// The views in a stage. Shared memory holds two stages, with a slot for each view.
  int stage_views;
  int shared_bytes;

  /// A packed view has `slot_lines` of zeros on either side.
  [[nodiscard]] constexpr Index view_lines(Index columns) const { return columns + 2 * slot_lines; }
  [[nodiscard]] Index view_bytes(Index columns) const {
    return view_lines(columns) * line_bytes(slices);
  }
};

struct Settings {
  std::vector<PlanarView> views;
  bool bulk;  ///< The tensor copy engine fetches the lines, and not cp.async.
  int most_shared_bytes;
  Tiling thin;
  std::optional<Tiling> thick;

  /// The tiling for the next launch, when `slices` slices remain.
  [[nodiscard]] const Tiling& tiling_for(Index slices) const {
    return thick && slices > deep / 2 ? *thick : thin;
  }
};

/// Returns nothing if the voxels span too many pixels. `shared_bytes` is the most shared memory
/// that a block may have.
std::optional<Settings> settings_for(std::vector<PlanarView> views, bool bulk, int shared_bytes);

std::unique_ptr<BackprojectionKernel> make_backprojector(const Settings& settings, Index columns,
                                                         const Capacity& capacity,
                                                         cudaStream_t stream);

}  // namespace conebeam::cuda::planar
