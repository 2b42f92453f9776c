#pragma once

// The kernels of planar problems (device/planar.hpp), compiled once for each instruction set.
//
// They work on a block of slices at a time, with the slice as the fastest index. One voxel or one
// pixel of the 2D problem is then a *cell* of a few whole vectors, and an update of a vector is two
// loads and two multiply-adds.

#include <span>
#include <string_view>

#include "device/cpu/filtered_batch.hpp"
#include "device/planar.hpp"
#include "support/pieces.hpp"

namespace conebeam::cpu {

/// Lines of cells, as [line][place][slice]: the columns of some views, or the voxels of some
/// planes. Zeros lie at both ends of each line, so kernels clamp where they would branch.
struct CellLines {
  /// The cells of zeros at either end: one pair to interpolate between.
  static constexpr Index border = 2;

  /// The cells from one line to the next. It is 4 more than a multiple of 16, which spreads the
  /// same place of successive lines over the cache's sets.
  static constexpr Index pitch_of(Index length) { return round_up(length, 16) + 2 * border; }

  float* floats;  ///< Aligned for any vector. They start with the first line's border.
  Index length;
  Index width;  ///< The floats in a cell: whole vectors, of which the slices fill the first lanes.

  [[nodiscard]] Index line_floats() const { return pitch_of(length) * width; }
  [[nodiscard]] float* line(Index index) const {
    return floats + index * line_floats() + border * width;
  }
};

/// FDK sums square tiles of voxels with this side.
inline constexpr Index planar_tile_side = 16;

/// The projectors take so many planes of voxels at a time.
inline constexpr Index planar_run_planes = 16;

/// The most passes whose rays cross a run of planes together, and so share its voxels in the cache.
inline constexpr Index planar_group_passes = 8;

/// Consecutive rays of one pass. In plane a, ray k is at places[k] + a · slopes[k], where both a
/// and the place count from the middle of the grid. Places rise with k.
struct PlanarRays {
  const float* places;
  const float* slopes;
  float* cells;  ///< One for each ray: its sum over the planes, or what it adds to them.
  Index count;
  Range planes;  ///< Those that lie ahead of the source.
};

/// Some planes of voxels across one axis.
struct PlaneRun {
  CellLines voxels;  ///< A line for each of the planes.
  Range planes;
  float first;  ///< The first one's coordinate from the middle of the grid.
};

struct PlanarKernels {
  static constexpr Index widest_of_all = 64;

  Index lanes;
  Index widest;  ///< The most floats in a cell.

  /// Makes line `index` of a PlanarView from that view of the batch, whose band starts at
  /// `first_row`.
  void (*resample)(const FilteredBatch& batch, Index index, const PlanarView& view, Index first_row,
                   Range slices, const CellLines& lines);

  /// Adds views, each with its line, to the tile whose first voxel is (x, y). `sums` is [z][y][x].
  void (*backproject)(const CellLines& lines, std::span<const PlanarView> views, Index x, Index y,
                      Index slices, float* sums);

  /// Adds to each ray's cell the voxels that it meets, weighted by their tents.
  void (*project)(std::span<const PlanarRays> group, const PlaneRun& run);

  /// The transpose, which adds to the voxels. It leaves the borders with any values.
  void (*project_back)(std::span<const PlanarRays> group, const PlaneRun& run);

  /// Both turn rows × columns about the diagonal. The first copies them, and the second adds them.
  using Transpose = void (*)(const float* from, Index from_pitch, Index rows, Index columns,
                             float* to, Index to_pitch);
  Transpose transpose;
  Transpose add_transposed;
};

/// For the name of one of the supported_targets().
PlanarKernels planar_kernels(std::string_view target);

}  // namespace conebeam::cpu
