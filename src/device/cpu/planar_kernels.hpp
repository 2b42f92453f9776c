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

/// Lines of cells, as [line][position][slice]. A line is the columns of one view, or the voxels of
/// one plane. Zeros lie at both ends of each line, so kernels can clamp indices instead of
/// branching.
struct CellLines {
  /// The cells of zeros at either end. There are two, so that a clamped tap interpolates between
  /// zeros.
  static constexpr Index border = 2;

  /// The cells from one line to the next. The pitch is 4 more than a multiple of 16, which spreads
  /// the same position of successive lines over the cache's sets.
  static constexpr Index pitch_of(Index length) { return round_up(length, 16) + 2 * border; }

  float* floats;  ///< The storage, from the first line's border on. It is aligned for any vector.
  Index length;
  Index width;  ///< The floats in a cell: the number of slices, rounded up to whole vectors.

  [[nodiscard]] Index line_floats() const { return pitch_of(length) * width; }
  [[nodiscard]] float* line(Index index) const {
    return floats + index * line_floats() + border * width;
  }
};

/// FDK sums square tiles of voxels with this side.
inline constexpr Index planar_tile_side = 16;

/// The projectors take this many planes of voxels at a time.
inline constexpr Index planar_run_planes = 16;

/// The most passes whose rays cross a run of planes together, and so share its voxels in the cache.
inline constexpr Index planar_group_passes = 8;

/// Consecutive rays of one pass. In plane a, ray k is at places[k] + a · slopes[k], where both
/// coordinates count from the middle of the grid. The positions increase with k.
struct PlanarRays {
  const float* places;
  const float* slopes;
  float* cells;  ///< One cell for each ray: its sum going forward, or its value going back.
  Index count;
  Range planes;  ///< The planes that lie ahead of the source.
};

/// Some planes of voxels across one axis.
struct PlaneRun {
  CellLines voxels;  ///< A line for each of the planes.
  Range planes;
  float first;  ///< The first plane's coordinate, from the middle of the grid.
};

struct PlanarKernels {
  static constexpr Index widest_of_all = 64;

  Index lanes;
  Index widest;  ///< The most floats in a cell.

  /// Resamples view `index` of the batch into line `index`, as in the first formula of PlanarView.
  /// The batch's band starts at `first_row`.
  void (*resample)(const FilteredBatch& batch, Index index, const PlanarView& view, Index first_row,
                   Range slices, const CellLines& lines);

  /// Adds views, each with its line, to the tile whose first voxel is (x, y). `sums` is [z][y][x].
  void (*backproject)(const CellLines& lines, std::span<const PlanarView> views, Index x, Index y,
                      Index slices, float* sums);

  /// Adds to each ray's cell the voxels that the ray meets, with linear interpolation.
  void (*project)(std::span<const PlanarRays> group, const PlaneRun& run);

  /// The transpose, which adds to the voxels. It leaves arbitrary values in the borders.
  void (*project_back)(std::span<const PlanarRays> group, const PlaneRun& run);

  /// `transpose` copies the transpose of a matrix of rows × columns, and `add_transposed` adds it.
  using Transpose = void (*)(const float* from, Index from_pitch, Index rows, Index columns,
                             float* to, Index to_pitch);
  Transpose transpose;
  Transpose add_transposed;
};

/// `target` is the name of one of the supported_targets().
PlanarKernels planar_kernels(std::string_view target);

}  // namespace conebeam::cpu
