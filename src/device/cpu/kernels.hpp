#pragma once

// The kernels, compiled once for each instruction set.

#include <span>
#include <string_view>
#include <vector>

#include "device/cpu/filter.hpp"
#include "device/cpu/filtered_batch.hpp"
#include "device/cpu/paired_planes.hpp"
#include "device/cpu/paths.hpp"
#include "device/ray_pass.hpp"
#include "device/slabs.hpp"
#include "support/pieces.hpp"

namespace conebeam::cpu {

/// The most voxels in a tile.
inline constexpr Size3 tile_size{16, 16, 512};

/// An upper bound on the stack memory that a kernel uses.
inline constexpr Index kernel_stack_bytes = Index{176} << 10;

/// The most views in a batch. A kernel keeps a bit for each.
inline constexpr Index most_batch_views = 64;

class HelicalTile;

/// One batch of filtered views.
struct FilteredViews {
  const FilteredBatch& batch;
  std::span<const ProjectionMatrix> matrices;  ///< One for each view.
  Index first_row;  ///< The detector row at which the batch's band starts.
};

/// The number of lines that are convolved side by side.
inline constexpr int bundle_lines = 64;

/// The rays of one pass within a rectangle of pixels.
struct RayTile {
  const RayPass* pass;
  Detector detector;
  Range columns;
  Range rows;
};

/// The kernels of one instruction set.
struct Target {
  std::string_view name;
  /// The most rows of a column that a kernel reads at once, or 0 if only Path::general exists.
  int window_rows;

  /// Filters some of a batch's lines, starting at an even line. `scratch` is aligned for any
  /// vector.
  void (*filter)(const FilterWork& work, Range lines, float* scratch);

  /// Back-projects views into a tile. `sums` is [z][y][x], with rows and slices of the full
  /// `tile_size`.
  void (*backproject)(Path path, const FilteredViews& views, const Box& tile, float* sums);
  /// The same with the weights of a helix.
  void (*backproject_helix)(Path path, const FilteredViews& views, const HelicalTile& helix,
                            const Box& tile, float* sums);

  /// As Queue::project() and Queue::project_back(), for one view.
  void (*project)(const RayTile& tile, const PairedPlanes& planes, float* view);
  void (*project_back)(const RayTile& tile, const float* view, PairedPlanes& planes);

  /// Convolves lines side by side. `in` and `out` are aligned arrays of [position][bundle_lines].
  /// `in` has `taps.radius` extra positions at each end.
  void (*convolve_lines)(const Taps& taps, const float* in, Index length, float* out);

  /// Makes one line of medians from side² input lines. Each input line has side / 2 extra values at
  /// each end, and room for one more vector after that.
  void (*median)(int side, const float* lines, Index pitch, Index width, float* out);

  /// The result's sum is finite only if all the values are.
  Moments (*moments_of)(const float* values, Index count);

  /// Copies the transpose of a matrix of rows × columns.
  void (*transpose)(const float* from, Index from_pitch, Index rows, Index columns, float* to,
                    Index to_pitch);

  /// The zeros that a path needs between the columns of a FilteredBatch.
  [[nodiscard]] Index gap(Path path) const { return path == Path::general ? 2 : window_rows; }
};

/// The instruction sets that this processor can run, best first.
std::vector<Target> supported_targets();

}  // namespace conebeam::cpu
