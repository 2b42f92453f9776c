// Levelling. The ramp filter must run along the source's motion, and devices filter along rows. So
// the views of a detector that is rolled too far are resampled within its plane.

#include "views/levelling.hpp"

#include <fmt/format.h>

#include "views/chain.hpp"
#include "views/detector_rows.hpp"

namespace conebeam {

std::vector<kernels::LevelMap> level_maps(const Geometry& rolled, const Geometry& level) {
  std::vector<kernels::LevelMap> maps;
  // Both detectors lie in one plane, so the map between their pixels is affine.
  for (Index view = 0; view < level.view_count(); ++view) {
    const auto [column, row, depth] = rolled.views()[view].matrix();
    const View& to = level.views()[view];
    const double w = depth(to.first_pixel);
    maps.push_back({column(to.first_pixel) / w, dot(column.gradient, to.column_step) / w,
                    dot(column.gradient, to.row_step) / w, row(to.first_pixel) / w,
                    dot(row.gradient, to.column_step) / w, dot(row.gradient, to.row_step) / w});
  }
  return maps;
}

}  // namespace conebeam

namespace conebeam::stages {
namespace {

/// Level detectors in the same planes, about the same middles, that cover the tilted ones.
Geometry level_geometry(const Geometry& geometry, Vec3 axis) {
  const Detector tilted = geometry.detector();
  std::vector<View> views = geometry.views();
  double half_width = 0;
  double half_height = 0;
  for (View& view : views) {
    const Vec3 across = unit(cross(axis, view.normal()));
    const Vec3 along = cross(view.normal(), across);
    const Vec3 right = tilted.middle_column() * view.column_step;
    const Vec3 down = tilted.middle_row() * view.row_step;
    const auto extent = [&](Vec3 way) {
      return std::abs(dot(right, way)) + std::abs(dot(down, way));
    };
    view.first_pixel = view.first_pixel + right + down;
    view.column_step = norm(view.column_step) * across;
    view.row_step = norm(view.row_step) * along;
    half_width = std::max(half_width, extent(across) / norm(view.column_step));
    half_height = std::max(half_height, extent(along) / norm(view.row_step));
  }
  const Detector level{2 * Index(std::ceil(half_width)) + 1, 2 * Index(std::ceil(half_height)) + 1};
  for (View& view : views)
    view.first_pixel = view.pixel(-level.middle_column(), -level.middle_row());
  return {level, std::move(views)};
}

class Levelling final : public ViewStage {
 public:
  Levelling(const Geometry& rolled, const Geometry& level)
      : stored_rows_(rolled.detector().rows),
        columns_(level.detector().columns),
        maps_(level_maps(rolled, level)) {}

  [[nodiscard]] Range needs(Range /*rows*/) const override { return {0, stored_rows_}; }

  [[nodiscard]] Scratch scratch(Index /*rows*/, Index /*views*/) const override {
    return {Index(maps_.size() * sizeof(kernels::LevelMap))};
  }

  [[nodiscard]] Runner start(Queue& queue, Index /*rows*/, Index /*views*/) const override {
    const auto maps = std::make_shared<QueueArray<kernels::LevelMap>>(queue, maps_);
    return [&queue, maps, columns = columns_](const Stack& in, Range rows, float* out) {
      queue.for_each({columns, rows.size(), in.count},
                     kernels::LevelRows{in, maps->get(), int(rows.begin), out});
    };
  }

 private:
  Index stored_rows_;
  Index columns_;
  std::vector<kernels::LevelMap> maps_;
};

void add_levelling(const StageRequest& request, StageChain& chain) {
  const Orbit* orbit = request.filter_orbit;
  if (orbit == nullptr || orbit->roll <= max_filtered_roll) return;
  Geometry level = level_geometry(chain.geometry, orbit->axis);
  const auto stage = std::make_shared<Levelling>(chain.geometry, level);
  chain.append(stage, std::move(level));
  chain.notes.push_back(fmt::format(
      "the detector is rolled by up to {:.1f} degrees, so each view is resampled", orbit->roll));
}

}  // namespace

extern const StageKind levelling{{}, add_levelling};

}  // namespace conebeam::stages
