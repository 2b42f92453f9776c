#include "device/planar.hpp"

#include <algorithm>
#include <cmath>

#include "geometry/voxel_frame.hpp"

namespace conebeam {
namespace {

/// The distance from the middle of an array to its first or last index.
double half_extent(Index size) { return 0.5 * double(size - 1); }

std::optional<PlanarView> planar_view(const ProjectionMatrix& matrix, Size3 size) {
  const Vec3 middle{half_extent(size[0]), half_extent(size[1]), half_extent(size[2])};
  const double depth = matrix.depth(middle);
  const Vec3 across = matrix.column.gradient / depth;
  const double down = matrix.row.gradient.z / depth;
  const PlanarView view{.per_x = across.x,
                        .per_y = across.y,
                        .first_column = matrix.column({0, 0, middle.z}) / depth,
                        .row = {matrix.row({middle.x, middle.y, 0}) / depth, down},
                        .weight = 1 / (depth * depth)};
  // With a constant depth the errors are linear, so they are largest at a corner.
  for (int corner = 0; corner < 8; ++corner) {
    const auto at = [&](int a) { return corner >> a & 1 ? double(size[a] - 1) : 0; };
    const Vec3 voxel{at(0), at(1), at(2)};
    const double here = matrix.depth(voxel);
    const double column = view.per_x * voxel.x + view.per_y * voxel.y + view.first_column;
    const bool agrees =
        std::abs(here / depth - 1) <= 1e-6 &&
        std::abs(matrix.column(voxel) / here - column) <= planar_tolerance &&
        std::abs(matrix.row(voxel) / here - view.row(Index(voxel.z))) <= planar_tolerance;
    if (!agrees) return {};
  }
  return view;
}

/// Maps a view's rows to slice coordinates. Returns nothing unless each row's rays stay at one
/// height, and all rows have the same rays when seen from above.
std::optional<IndexMap> slices_seen(const View& view, const Projection& part) {
  const VoxelFrame frame(part.grid);
  const Detector detector = part.detector;
  if (!view.parallel && detector.rows > 1) return {};

  // Each ray starts at its closest approach to the grid's central axis, and leaves the grid within
  // this distance.
  const double radius = 1 + 0.5 * norm({double(part.grid.size[0]), double(part.grid.size[1]), 0});
  const auto ray = [&](double column, double row) {
    const auto [pixel, along] = frame.pixel_and_ray(view, column, row);
    const Vec3 d = 1 / std::sqrt(along.x * along.x + along.y * along.y) * along;
    return std::pair{pixel - (pixel.x * d.x + pixel.y * d.y) * d, d};
  };
  const double middle_row = detector.middle_row();
  const double height = ray(detector.middle_column(), middle_row).first.z;
  const double step = detector.rows > 1 ? frame.step(view.row_step).z : 0;
  for (const double column : {0.0, detector.middle_column(), double(detector.columns - 1)}) {
    const Vec3 level = ray(column, middle_row).first;
    for (const double row : {0.0, double(detector.rows - 1)}) {
      const auto [start, d] = ray(column, row);
      const Vec3 planar{level.x, level.y, height + (row - middle_row) * step};
      if (!(norm(start - planar) + radius * std::abs(d.z) <= planar_tolerance)) return {};
    }
  }
  return IndexMap{height - middle_row * step + half_extent(part.grid.size[2]), step};
}

}  // namespace

std::vector<PlanarView> planar_views(const FdkJob& job) {
  std::vector<PlanarView> views;
  for (const ProjectionMatrix& matrix : job.matrices) {
    const auto view = planar_view(matrix, job.size);
    if (!view) return {};
    views.push_back(*view);
  }
  return views;
}

std::optional<PlanarProjection> as_planar(const Projection& part) {
  PlanarProjection planar{.part = part,
                          .slices = part.grid.size[2],
                          .rows = part.detector.rows,
                          .view_stride = part.detector.pixels(),
                          .row_stride = part.detector.columns};
  for (const View& view : part.views) {
    const auto map = slices_seen(view, part);
    if (!map) return {};
    planar.slice_of_row.push_back(*map);
  }
  return planar;
}

bool is_2d(const Projection& part) {
  if (part.grid.size[2] > 1 || part.detector.rows > 1) return false;
  return std::ranges::all_of(part.views, [&](const View& view) {
    const auto map = slices_seen(view, part);
    return map && std::abs(map->first) <= planar_tolerance;
  });
}

PlanarProjection as_batch(const Projection& part, Index members, Index member_stride) {
  return {.part = part,
          .members = members,
          .slices = members,
          .rows = members,
          .view_stride = part.detector.columns,
          .row_stride = member_stride,
          .slice_of_row = std::vector<IndexMap>(part.views.size())};
}

}  // namespace conebeam
