#include "conebeam/grid.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/images.hpp"
#include "conebeam/orbit.hpp"
#include "geometry/laminography.hpp"
#include "geometry/linear_algebra.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {
namespace {

void validate_size(Size3 size) {
  if (std::ranges::min(size) < 1 || std::ranges::max(size) > max_image_side ||
      size[0] * size[1] > max_image_pixels) {
    throw InputError(fmt::format(
        "the grid's size is {} x {} x {}: it must be 1 to {} voxels a side, and {} a slice at most",
        size[0], size[1], size[2], max_image_side, max_image_pixels));
  }
}

void validate_voxel(Vec3 voxel) {
  if (!is_finite(voxel) || std::min({voxel.x, voxel.y, voxel.z}) < min_length ||
      std::max({voxel.x, voxel.y, voxel.z}) > max_length) {
    throw InputError(fmt::format("the voxel size must be from {:g} to {:g} mm, not {} x {} x {}",
                                 min_length, max_length, voxel.x, voxel.y, voxel.z));
  }
}

/// Voxels are cubes unless that would change their height by more than a trifle.
Vec3 voxel_of(double width, double height) {
  return {width, width, std::abs(height / width - 1) < 0.02 ? width : height};
}

/// The field that a default grid is fitted to. The true one changes with the axis, which differs a
/// little from scan to scan, and the grid would follow it. So a field that is near that of a
/// centred, upright detector is replaced by it, and the radius of any other is rounded up to a
/// sixteenth of it.
Orbit with_nominal_field(const Geometry& geometry, Orbit orbit) {
  if (orbit.path == OrbitPath::laminography || orbit.refusal) return orbit;
  const Geometry upright = orbit.sideways ? transposed(geometry) : geometry;
  const auto [columns, rows] = upright.detector();
  double reach = 0.5 * double(columns - 1) * orbit.resolution;
  if (!geometry.parallel()) {
    const double spread = reach / orbit.source_axis;
    reach = orbit.source_axis * std::sin(geometry.curved() ? spread : std::atan(spread));
  }
  const double radius = reach + 0.5 * orbit.resolution;
  const double ratio = orbit.field_radius / radius;
  orbit.field_radius = std::abs(ratio - 1) < 0.15 ? radius : radius * std::ceil(16 * ratio) / 16;

  const View& view = upright.views().front();
  const double height =
      double(rows) * orbit.resolution * norm(view.row_step) / norm(view.column_step);
  if (std::abs(orbit.field_height / height - 1) < 0.01) orbit.field_height = height;
  return orbit;
}

/// A length in ten significant digits, which drops the rounding errors of the orbit's fit.
double rounded_length(double length) {
  const double scale = std::pow(10, 9 - std::floor(std::log10(length)));
  return std::round(length * scale) / scale;
}

Vec3 default_voxel(const Geometry& geometry, const Orbit& orbit, const GridOptions& options) {
  if (!options.size && orbit.path == OrbitPath::laminography) {
    return {orbit.resolution, orbit.resolution, orbit.resolution};
  }
  if (!options.size) {
    const bool helix = orbit.path == OrbitPath::helix;
    if (!helix && analyse_orbit(geometry).refusal) {
      return {orbit.resolution, orbit.resolution, orbit.resolution};
    }
    const double seen = helix ? std::abs(orbit.feed) / orbit.pitch : orbit.field_height;
    const Index rows = orbit.sideways ? geometry.detector().columns : geometry.detector().rows;
    return voxel_of(orbit.resolution, seen / double(rows));
  }
  const auto [x, y, z] = *options.size;
  const double width = 2 * orbit.field_radius / double(std::max(x, y));
  return voxel_of(width, std::min(width, orbit.field_height / double(z)));
}

/// Geometry files put their origin at the isocentre by custom, and volumes overlay best if it is
/// kept. One that does not gets the middle of its field. A grid that is sized to the field must
/// also be level with it, or it would lose one end and be empty at the other.
Vec3 default_center(const Orbit& orbit, bool sized_to_field) {
  const RotationAxis axis{orbit.axis, orbit.center};
  const double height = dot(orbit.field_center, orbit.axis);
  const bool near = norm(axis.across(orbit.field_center)) < 0.25 * orbit.field_radius &&
                    std::abs(height) < 0.5 * default_height(orbit);
  if (!near) return orbit.field_center;
  return sized_to_field && std::abs(height) > 0.02 * default_height(orbit) ? height * orbit.axis
                                                                           : Vec3{};
}

Index voxels_along(double length, double spacing) {
  return Index(std::clamp(std::round(length / spacing), 1.0, 1e9));
}

void validate_box(const WorldBox& box) {
  for (int a = 0; a < 3; ++a) {
    if (box.low[a] <= box.high[a]) continue;
    throw InputError(fmt::format("--box is X0,X1,Y0,Y1,Z0,Z1, but its {} falls from {} to {} mm",
                                 "xyz"[a], box.low[a], box.high[a]));
  }
}

/// Half the extent of a box along a direction, in the units of that direction's length.
double half_extent(const WorldBox& box, Vec3 direction) {
  const Vec3 sides = box.high - box.low;
  return 0.5 * (std::abs(direction.x) * sides.x + std::abs(direction.y) * sides.y +
                std::abs(direction.z) * sides.z);
}

Vec3 box_center(const WorldBox& box) { return 0.5 * (box.low + box.high); }

/// Gives a grid the size or the voxel with which it spans some lengths along its own axes.
Grid spanning(Grid grid, Vec3 lengths, const GridOptions& options) {
  grid.voxel = options.voxel.value_or(grid.voxel);
  for (int a = 0; a < 3; ++a) {
    grid.size[a] = options.size ? (*options.size)[a] : voxels_along(lengths[a], grid.voxel[a]);
  }
  if (options.size && !options.voxel) {
    const auto side = [&](int a) {
      return lengths[a] > 0 ? lengths[a] / double(grid.size[a]) : grid.voxel[a];
    };
    grid.voxel = {side(0), side(1), side(2)};
  }
  validate(grid);
  return grid;
}

/// A grid with the same axes that is centred on the options' box, and spans it.
Grid spanning_box(Grid grid, const GridOptions& options) {
  if (options.size && options.voxel) {
    throw InputError("--box, --size and --voxel contradict each other; give only two of them");
  }
  const WorldBox& box = *options.box;
  validate_box(box);
  grid.center = box_center(box);
  const auto [x, y, z] = dual_basis(grid.axes[0], grid.axes[1], grid.axes[2]);
  return spanning(grid, 2 * Vec3{half_extent(box, x), half_extent(box, y), half_extent(box, z)},
                  options);
}

}  // namespace

void validate(const Grid& grid) {
  validate_size(grid.size);
  validate_voxel(grid.voxel);
  if (!(norm(grid.center) <= max_length)) {
    throw InputError(fmt::format("the grid's center is not within {:g} mm of 0", max_length));
  }
  const auto& [x, y, z] = grid.axes;
  if (!(std::abs(dot(x, cross(y, z))) > 1e-6) || !is_finite(x + y + z)) {
    throw InputError("the grid's axes do not span space");
  }
}

Grid ImageInfo::grid() const {
  Grid grid{.size = {size[0], size[1], size[2] / phases},
            .voxel = spacing.value_or(Vec3{1, 1, 1}),
            .axes = axes};
  grid.center = origin.value_or(Vec3{}) - grid.origin();
  return grid;
}

WorldBox bounds_of(const Grid& grid) {
  Vec3 half;
  for (int a = 0; a < 3; ++a) {
    const Vec3 side = 0.5 * double(grid.size[a]) * grid.voxel[a] * grid.axes[a];
    half = half + Vec3{std::abs(side.x), std::abs(side.y), std::abs(side.z)};
  }
  return {grid.center - half, grid.center + half};
}

Grid cropped(const Grid& grid, const WorldBox& box) {
  validate_box(box);
  const auto per_mm = dual_basis(grid.voxel.x * grid.axes[0], grid.voxel.y * grid.axes[1],
                                 grid.voxel.z * grid.axes[2]);
  constexpr double slack = 1e-4;  // A face of the box may pass through the centres of voxels.
  Grid part = grid;
  std::array<double, 3> middle{};
  for (int a = 0; a < 3; ++a) {
    const double at = dot(per_mm[a], box_center(box) - grid.origin());
    const double reach = half_extent(box, per_mm[a]) + slack;
    const auto last = double(grid.size[a] - 1);
    if (at + reach < -0.5 || at - reach > last + 0.5) {
      const auto [low, high] = bounds_of(grid);
      throw InputError(fmt::format(
          "the region misses the volume, which spans {:.6g},{:.6g},{:.6g},{:.6g},{:.6g},{:.6g} mm",
          low.x, high.x, low.y, high.y, low.z, high.z));
    }
    double from = std::max(std::ceil(at - reach), 0.0);
    double to = std::min(std::floor(at + reach), last);
    if (from > to) from = to = std::clamp(std::round(at + slack), 0.0, last);
    part.size[a] = Index(to - from) + 1;
    middle[a] = 0.5 * (from + to);
  }
  part.center = grid.position({middle[0], middle[1], middle[2]});
  return part;
}

Grid regridded(const Grid& whole, const GridOptions& options) {
  if (options.like) return *options.like;
  if (options.box) {
    return options.size || options.voxel ? spanning_box(whole, options)
                                         : cropped(whole, *options.box);
  }
  Grid grid = whole;
  grid.center = options.center.value_or(whole.center);
  const auto side = [&](int a) { return double(whole.size[a]) * whole.voxel[a]; };
  return spanning(grid, {side(0), side(1), side(2)}, options);
}

Grid choose_grid(const Geometry& geometry, const GridOptions& options) {
  if (options.like) return *options.like;
  if (options.size) validate_size(*options.size);
  if (options.voxel) validate_voxel(*options.voxel);
  const bool given = options.box ? options.size || options.voxel : options.size && options.voxel;
  Orbit orbit;
  try {
    orbit = with_nominal_field(geometry, unwound_orbit(geometry));
  } catch (const InputError&) {
    if (!given) throw;
    if (options.box) return spanning_box({}, options);
    return {*options.size, *options.voxel, options.center.value_or(Vec3{})};  // There is no axis.
  }
  if (orbit.refusal && !given) {
    throw InputError(*orbit.refusal +
                     ". Such an orbit has no default grid, so give --size and --voxel");
  }

  const auto chosen_voxel = [&] {
    const auto [x, y, z] = default_voxel(geometry, orbit, options.box ? GridOptions() : options);
    return Vec3{rounded_length(x), rounded_length(y), rounded_length(z)};
  };
  const Vec3 voxel = options.voxel ? *options.voxel : chosen_voxel();
  if (options.box) return spanning_box({.voxel = voxel, .axes = axes_around(orbit.axis)}, options);
  const Grid grid{.size = options.size ? *options.size
                                       : Size3{voxels_along(2 * orbit.field_radius, voxel.x),
                                               voxels_along(2 * orbit.field_radius, voxel.y),
                                               voxels_along(default_height(orbit), voxel.z)},
                  .voxel = voxel,
                  .center = options.center.value_or(default_center(orbit, !options.size)),
                  .axes = axes_around(orbit.axis)};
  validate(grid);
  return grid;
}

}  // namespace conebeam
