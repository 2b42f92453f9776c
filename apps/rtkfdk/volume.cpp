#include "rtkfdk/volume.hpp"

#include "conebeam/images.hpp"

namespace conebeam::cli::rtkfdk {
namespace {

/// Moves a grid so that its first voxel is at `origin`.
Grid placed(Grid grid, Vec3 origin) {
  grid.center = origin - grid.origin();
  validate(grid);
  return grid;
}

}  // namespace

Grid grid_of(const Flags& flags) {
  if (!flags.like.empty()) {
    const ImageInfo like = open_image_files({flags.like})->info();
    return placed({like.size, like.spacing.value_or(Vec3{1, 1, 1}), {}, like.axes},
                  like.origin.value_or(Vec3{}));
  }
  Grid grid{.size = flags.size.empty() ? Size3{256, 256, 256} : per_axis("--size", flags.size)};
  if (!flags.spacing.empty()) grid.voxel = to_vec3(per_axis("--spacing", flags.spacing));
  // RTK's default origin takes no account of the direction.
  const Vec3 centred = grid.origin();
  if (!flags.direction.empty()) grid.axes = axes_of("--direction", flags.direction);
  return placed(grid,
                to_vec3(per_axis("--origin", flags.origin, {centred.x, centred.y, centred.z})));
}

}  // namespace conebeam::cli::rtkfdk
