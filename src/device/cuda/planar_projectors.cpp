#include "device/cuda/planar_projectors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "device/cuda/planar_joseph.hpp"
#include "device/cuda/planar_peaks.hpp"
#include "device/cuda/runtime.hpp"
#include "device/cuda/whole_passes.hpp"

namespace conebeam::cuda::planar {
namespace {

/// The range for the number of planes or passes in one launch. With fewer than `least_steps`, a
/// launch would spend most of its time adding its sums to the output.
constexpr Index most_steps = 512;
constexpr Index least_steps = 16;

/// With fewer views than this, the rays share too few voxels to repay packing the volume, and leave
/// most of a card idle. A batch still gains, since the float kernels would take its members one by
/// one.
constexpr Index least_forward_views = 48;

/// The kernels index their lines with 32 bits, and launch a block for every 16 of them.
constexpr Index longest_side = Index{1} << 17;

using PassesByAxis = std::array<std::vector<PlanarPass>, 2>;

/// The bytes for the table of passes along one axis, and for the peaks or the scales.
Index table_bytes(Index passes, Index slices, Index rows) {
  return passes * Index{sizeof(PlanarPass)} + std::max(slices, rows) * Index{sizeof(float)};
}

Index plane_bytes(Index width) { return Lines::step_bytes(width); }
Index pass_bytes(Index columns) {
  return Lines::step_bytes(columns) + Index{sizeof(Ray)} * 2 * Lines::pairs_for(columns);
}

Index most_along_an_axis(const PassesByAxis& passes) {
  return std::max(std::ssize(passes[0]), std::ssize(passes[1]));
}

/// How many steps of some size fit in the scratch memory.
Index steps_that_fit(const PlanarProjection& problem, const PassesByAxis& passes,
                     Index step_bytes) {
  const Index tables = table_bytes(most_along_an_axis(passes), problem.slices, problem.rows);
  return std::min((problem.part.scratch_bytes - tables) / step_bytes, most_steps);
}

/// Whether a problem should run in half precision. Small problems stay in float, where they cost
/// little and finite differences still work. Thin volumes stay in float too, since a launch takes
/// as long for one slice as for `depth` slices.
bool suits_halves(const PlanarProjection& problem) {
  const Projection& part = problem.part;
  const Index side = std::max(part.grid.size[0], part.grid.size[1]);
  const Index layers = std::min(problem.slices, problem.rows);
  const double samples =
      double(side * part.detector.columns) * double(problem.rows) * double(part.views.size());
  return part.precision == Precision::fast && samples > 0x1p24 &&
         (problem.members > 1 || depth * layers >= 20 * round_up(problem.slices, depth)) &&
         std::max(side, part.detector.columns) <= longest_side;
}

/// Whether the grid, with a voxel more on either side along b, lies wholly ahead of the source.
bool is_ahead(const PlanarPass& pass, Index planes, Index width) {
  const float middle = pass.to_column.divisor(0, 0);
  for (const float a : {first_coordinate(planes), -first_coordinate(planes)}) {
    for (const float b : {first_coordinate(width + 2), -first_coordinate(width + 2)}) {
      if (!(pass.to_column.divisor(a, b) / middle > 0.01F)) return false;
    }
  }
  return pass.rays.planes.size() == planes && pass.rays.to_depth(0, 0, 0) > 0;
}

/// Returns the passes along x and y, or nothing if a source is too near the grid.
std::optional<PassesByAxis> passes_of(const PlanarProjection& problem) {
  const Size3 size = problem.part.grid.size;
  PassesByAxis passes;
  for (int axis = 0; axis < 2; ++axis) {
    for (const RayPass& rays : with_all_planes(passes_by_facet(axis, problem.part), problem.part)) {
      passes[axis].push_back({ColumnForms(rays), rays, problem.slice_of_row[rays.view]});
      if (!is_ahead(passes[axis].back(), size[axis], size[1 - axis])) return {};
    }
  }
  return passes;
}

/// Returns each layer's largest magnitude, after waiting for the stream.
std::vector<float> peaks_of(Queue& queue, cudaStream_t stream, const LayeredArray& array) {
  const QueueArray<float> peaks(queue, array.layers);
  find_peaks(array, peaks.get(), stream);
  return peaks.read(array.layers);
}

/// Whether the sums, and the scales that they need, stay well within the range of floats.
bool are_within_float_range(const std::vector<float>& peaks) {
  return std::ranges::all_of(
      peaks, [](float peak) { return peak == 0 || (peak > 0x1p-80F && peak < 0x1p80F); });
}

/// Bounds the values that the transpose packs for each slice. Each is a blend of rows, times a
/// ray's length per plane.
std::vector<float> slice_peaks(const PlanarProjection& problem, const std::vector<float>& of_rows) {
  const Vec3 spacing = problem.part.grid.voxel;
  const double longest_step = std::hypot(spacing.x, spacing.y);

  std::vector<float> peaks(problem.slices);
  std::optional<IndexMap> last;
  for (const IndexMap& map : problem.slice_of_row) {
    // Maps that differ only by rounding need no bound of their own.
    if (last && std::abs(map.first - last->first) < 1e-9 && std::abs(map.step - last->step) < 1e-12)
      continue;
    last = map;
    // The kernel computes the rows' positions in float, which is exact only for a batch.
    const double slack = problem.members > 1 ? 0 : 1e-5 * (1 + std::abs(map.step));
    std::vector<double> sums(problem.slices);
    for (Index row = 0; row < problem.rows; ++row) {
      const double slice = std::clamp(map(row), -2.0, double(problem.slices + 1));
      const Range near{Index(std::floor(slice - slack)), Index(std::ceil(slice + slack)) + 1};
      for (Index s = std::max<Index>(near.begin, 0); s < std::min(near.end, problem.slices); ++s) {
        sums[s] += std::max(1 - std::abs(slice - double(s)) + slack, 0.0) * of_rows[row];
      }
    }
    for (Index s = 0; s < problem.slices; ++s) {
      peaks[s] = std::max(peaks[s], float(longest_step * sums[s]));
    }
  }
  return peaks;
}

/// Chooses how many neighbouring passes a warp takes its 16 rays from, so that the rays stay
/// closest together.
int tile_passes_for(const std::vector<PlanarPass>& passes, Index planes) {
  double between_columns = 0;
  double between_passes = 0;
  for (std::size_t k = 1; k < passes.size(); ++k) {
    const ColumnForms& own = passes[k].to_column;
    const double voxels_per_column = 1 / std::abs(own(0, 1) - own(0, 0));
    const float a = 0.25F * float(planes);
    const double shift = std::abs(own(a, 0) - passes[k - 1].to_column(a, 0)) +
                         std::abs(own(-a, 0) - passes[k - 1].to_column(-a, 0));
    between_columns += voxels_per_column;
    // Once rays are too far apart to share a window, more distance adds no cost.
    between_passes += std::min<double>(0.5 * shift * voxels_per_column, 2 * window);
  }
  const auto spread = [&](int count) {
    return (16.0 / count - 1) * between_columns + (count - 1) * between_passes;
  };
  return passes.size() < 4 ? 1 : std::ranges::min({1, 2, 4}, {}, spread);
}

/// Calls launch(part) for each axis and each `depth` slices, with the tables on the card.
void for_each_part(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
                   const PassesByAxis& passes, std::vector<float> peaks, const auto& launch) {
  std::vector<float> scales = std::move(peaks);
  std::ranges::transform(scales, scales.begin(), scale_for);
  const QueueArray<float> scale_table(queue, problem.slices);
  // The copy is safe to leave queued: the driver stages pageable memory before the call returns.
  copy(scales.data(), problem.slices, scale_table.get(), stream);
  for (int axis = 0; axis < 2; ++axis) {
    if (passes[axis].empty()) continue;
    const QueueArray<PlanarPass> table(queue, std::ssize(passes[axis]));
    copy(passes[axis].data(), std::ssize(passes[axis]), table.get(), stream);
    for_each_piece({0, problem.slices}, depth, [&](Range slices) {
      launch(LaunchPart{.passes = table.get(),
                        .pass_count = int(passes[axis].size()),
                        .axis = axis,
                        .planes = int(problem.part.grid.size[axis]),
                        .width = int(problem.part.grid.size[1 - axis]),
                        .first_slice = int(slices.begin),
                        .slices = int(slices.size()),
                        .scales = scale_table.get() + slices.begin,
                        .columns = int(problem.part.detector.columns),
                        .rows = int(problem.rows),
                        .view_stride = problem.view_stride,
                        .row_stride = problem.row_stride});
    });
  }
}

/// The length of each piece, when `whole` is cut into the fewest equal pieces of at most `longest`.
Index even_piece(Index whole, Index longest) { return divide_up(whole, divide_up(whole, longest)); }

}  // namespace

bool project(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
             const float* volume, float* views) {
  if (problem.members == 1 && std::ssize(problem.part.views) < least_forward_views) return false;
  const Index width = problem.part.grid.size[0];
  const Index height = problem.part.grid.size[1];
  const Index side = std::max(width, height);
  if (!suits_halves(problem)) return false;
  const auto passes = passes_of(problem);
  if (!passes) return false;
  const Index steps = std::min(steps_that_fit(problem, *passes, plane_bytes(side)), side);
  if (steps < std::min(least_steps, side)) return false;
  const std::vector<float> peaks = peaks_of(
      queue, stream, {volume, int(problem.slices), int(height), int(width), width * height, width});
  if (!are_within_float_range(peaks)) return false;

  const std::array tile_passes{tile_passes_for((*passes)[0], width),
                               tile_passes_for((*passes)[1], height)};
  const QueueArray<Cell> cells(queue, steps * plane_bytes(side) / Index{sizeof(Cell)});
  for_each_part(queue, stream, problem, *passes, peaks, [&](const LaunchPart& part) {
    for_each_piece({0, part.planes}, even_piece(part.planes, steps), [&](Range planes) {
      project(part, int(planes.begin), {cells.get(), int(planes.size()), part.width},
              tile_passes[part.axis], volume, views, stream);
    });
  });
  return true;
}

bool project_back(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
                  const float* views, float* volume) {
  const Index columns = problem.part.detector.columns;
  const Index view_count = std::ssize(problem.part.views);
  if (!suits_halves(problem)) return false;
  const auto passes = passes_of(problem);
  if (!passes) return false;
  const Index wanted = std::max(view_count, most_along_an_axis(*passes));
  const Index steps = std::min(steps_that_fit(problem, *passes, pass_bytes(columns)), wanted);
  if (steps < std::min(least_steps, view_count)) return false;
  const std::vector<float> of_rows =
      peaks_of(queue, stream,
               {views, int(problem.rows), int(view_count), int(columns), problem.row_stride,
                problem.view_stride});
  if (!are_within_float_range(of_rows)) return false;

  const QueueArray<Cell> cells(queue, steps * Lines::step_bytes(columns) / Index{sizeof(Cell)});
  const QueueArray<Ray> rays(queue, steps * 2 * Lines::pairs_for(columns));
  for_each_part(
      queue, stream, problem, *passes, slice_peaks(problem, of_rows), [&](const LaunchPart& all) {
        for_each_piece({0, all.pass_count}, even_piece(all.pass_count, steps), [&](Range some) {
          LaunchPart part = all;
          part.passes += some.begin;
          part.pass_count = int(some.size());
          project_back(part, {cells.get(), part.pass_count, part.columns}, rays.get(), views,
                       volume, stream);
        });
      });
  return true;
}

Index useful_bytes(Size3 volume, Size3 views) {
  const Index side = std::max(volume[0], volume[1]);
  // A flat view may have two passes along an axis.
  return table_bytes(2 * views[2], volume[2], views[1]) +
         std::max(std::min(most_steps, side) * plane_bytes(side),
                  std::min(most_steps, views[2]) * pass_bytes(views[0]));
}

}  // namespace conebeam::cuda::planar
