#include "solve/enclosure.hpp"

#include <algorithm>
#include <optional>

#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"
#include "geometry/footprint.hpp"
#include "geometry/orbit_fit.hpp"
#include "geometry/voxel_frame.hpp"
#include "solve/slice_visibility.hpp"
#include "solve/supersampling.hpp"

namespace conebeam {
namespace {

constexpr ValueRange no_values{HUGE_VAL, -HUGE_VAL};

/// The sine of the angle from which rays count as crossing a plane, and not as running along it.
constexpr double least_ray_slope = 0.25;

/// A range along each axis of a grid, in voxels from the grid's middle.
using Box = std::array<ValueRange, 3>;

void widen(ValueRange& range, double value) {
  range = {std::min(range.low, value), std::max(range.high, value)};
}

/// How far a supersampled pixel's rays reach from its centre, in columns and in rows.
using RayReach = std::array<double, 2>;

RayReach ray_reach_of(const Geometry& geometry, const Grid& grid) {
  RayReach ray_reach{};
  for (const View& view : geometry.views()) {
    const auto density = rays_per_pixel(view, geometry.detector(), grid);
    for (int k = 0; k < 2; ++k) {
      if (density[k] > 1) ray_reach[k] = std::max(ray_reach[k], 0.5 + 0.5 / density[k]);
    }
  }
  return ray_reach;
}

/// The rows whose rays pass through the voxels, in any view.
Range rows_that_see(const Geometry& geometry, const Grid& grid, RayReach ray_reach) {
  const Detector detector = geometry.detector();
  // Thin slices in the outermost rows share a pixel with slices that few rays cross, and converge
  // more slowly. One more row at each end moves that effect out of the wanted grid.
  const double margin = ray_reach[1] > 0 ? ray_reach[1] + 1 : 0;
  ValueRange rows = no_values;
  for (const View& view : geometry.views()) {
    const auto [across, down] = shadow_of(grid, view);
    const auto meets = [](ValueRange span, Index size, double more) {
      return span.high + more > 0 && span.low - more < double(size - 1);
    };
    if (!meets(across, detector.columns, ray_reach[0]) || !meets(down, detector.rows, ray_reach[1]))
      continue;
    widen(rows, std::max(std::floor(down.low - margin) + 1, 0.0));
    widen(rows, std::min(std::ceil(down.high + margin) - 1, double(detector.rows - 1)));
  }
  if (rows.low > rows.high) {
    throw InputError("no view sees the grid: check its size, voxel and center");
  }
  return {Index(rows.low), Index(rows.high) + 1};
}

/// The box in which some rows' rays cross the field of view.
Box box_crossed(const Geometry& geometry, const Orbit& orbit, Range rows, RayReach ray_reach,
                const Grid& grid) {
  const double radius = std::ranges::max(orbit.reach) + 0.5 * orbit.resolution;
  ValueRange heights = no_values;
  for (const View& view : geometry.views()) {
    const Vec3 outward = RotatingFrame(view, {orbit.axis, orbit.center}).outward;
    for (const double row :
         {double(rows.begin) - ray_reach[1], double(rows.end - 1) + ray_reach[1]}) {
      const double middle = geometry.detector().middle_column();
      for (const double column : {-ray_reach[0], middle, 2 * middle + ray_reach[0]}) {
        const Vec3 pixel = view.position(column, row);
        const Vec3 ray = view.ray(column, row);
        for (const double depth : {-radius, radius}) {
          const double t = (depth - dot(pixel - orbit.center, outward)) / dot(ray, outward);
          widen(heights, dot(pixel + t * ray - orbit.center, orbit.axis));
        }
      }
    }
  }

  const Vec3 middle = orbit.center + 0.5 * (heights.low + heights.high) * orbit.axis;
  Box box{};
  for (int a = 0; a < 3; ++a) {
    const double along = std::abs(dot(orbit.axis, grid.axes[a]));
    const double across = norm(cross(orbit.axis, grid.axes[a]));
    // The 1.5 voxels keep a grid that is as wide as the field from growing.
    const double reach = across * (radius / grid.voxel[a] - 1.5) +
                         along * 0.5 * (heights.high - heights.low) / grid.voxel[a];
    const double place = dot(middle - grid.center, grid.axes[a]) / grid.voxel[a];
    box[a] = {place - reach, place + reach};
  }
  return box;
}

/// The columns and rows of a detector's outer corners, and of the middles of its top and bottom
/// edges, where a curved detector bulges.
std::array<std::array<double, 2>, 6> outer_corners(Detector detector) {
  const double right = double(detector.columns) - 0.5;
  const double bottom = double(detector.rows) - 0.5;
  const double middle = detector.middle_column();
  return {{{-0.5, -0.5},
           {middle, -0.5},
           {right, -0.5},
           {-0.5, bottom},
           {middle, bottom},
           {right, bottom}}};
}

/// The grid axis along which all rays rise, or all rays fall, most steeply, if there is one.
std::optional<int> layer_axis(const Geometry& geometry, const Grid& grid) {
  std::optional<int> found;
  double steepest = least_ray_slope;
  for (int a = 0; a < 3; ++a) {
    ValueRange climbs = no_values;
    for (const View& view : geometry.views()) {
      for (const auto [column, row] : outer_corners(geometry.detector())) {
        widen(climbs, dot(unit(view.ray(column, row)), grid.axes[a]));
      }
    }
    if (const double least = std::max(climbs.low, -climbs.high); least > steepest) {
      steepest = least;
      found = a;
    }
  }
  return found;
}

/// The box in which one view's rays lie between the grid's two faces across an axis.
Box box_between_faces(const View& view, Detector detector, const Grid& grid, int axis) {
  const VoxelFrame frame(grid);
  Box box{no_values, no_values, no_values};
  for (const auto [column, row] : outer_corners(detector)) {
    const auto [pixel, ray] = frame.pixel_and_ray(view, column, row);
    for (const double side : {-0.5, 0.5}) {
      const double t = (side * double(grid.size[axis]) - pixel[axis]) / ray[axis];
      // t = −1 is the source.
      const Vec3 point = pixel + (view.parallel ? t : std::max(t, -1.0)) * ray;
      for (int a = 0; a < 3; ++a) widen(box[a], a == axis ? 0 : point[a]);
    }
  }
  return box;
}

/// Adds whole voxels to a grid until it holds a box.
Enclosure grown(Range rows, const Grid& wanted, const Box& box) {
  Enclosure enclosure{rows, wanted};
  for (int a = 0; a < 3; ++a) {
    const auto beyond = [&](double distance) {
      const double voxels = std::ceil(distance - 0.5 * double(wanted.size[a] - 1) - 0.01);
      return Index(std::clamp(voxels, 0.0, double(max_image_side)));
    };
    const Index before = beyond(-box[a].low);
    const Index after = beyond(box[a].high);
    enclosure.corner[a] = before;
    enclosure.grid.size[a] += before + after;
    enclosure.grid.center =
        enclosure.grid.center + 0.5 * double(after - before) * wanted.voxel[a] * wanted.axes[a];
  }
  return enclosure;
}

}  // namespace

std::optional<Orbit> orbit_around(const Geometry& geometry, const Grid& grid) try {
  Orbit orbit = unwound_orbit(geometry);
  if (orbit.path == OrbitPath::laminography && layer_axis(geometry, grid)) return {};
  double climb = 0;
  for (const View& view : geometry.views()) {
    climb = std::max(climb, std::abs(dot(view.normal(), orbit.axis)));
  }
  // A wide cone may contain level rays even if its central ray rises by up to 45 degrees.
  const bool across = climb < least_ray_slope || (climb < 0.7 && !layer_axis(geometry, grid));
  // An orbit that FDK refuses may still have a field, unless the views miss the fitted axis.
  if (!across || std::ranges::min(orbit.reach) < -2 * orbit.resolution) return {};
  return orbit;
} catch (const InputError&) {
  return {};  // The views have no axis, as in linear tomosynthesis.
}

Range relevant_views(const Geometry& geometry, const Grid& grid, const Orbit& orbit) {
  const Range all{0, geometry.view_count()};
  if (orbit.path != OrbitPath::helix || orbit.turns <= 2) return all;
  const Range seeing = SliceVisibility(grid, geometry.detector(), geometry.views())
                           .views_that_see({0, grid.size[2]});
  if (seeing.empty()) return all;
  // At either end of the scan, at least two turns are kept, so that the views still form a helix.
  const auto turn = Index(double(all.end) / orbit.turns);
  return {std::clamp<Index>(seeing.begin - turn / 2, 0, all.end - 2 * turn),
          std::clamp<Index>(seeing.end + turn / 2, 2 * turn, all.end)};
}

Enclosure confined_to(const Geometry& geometry, const Grid& wanted) {
  return {rows_that_see(geometry, wanted, ray_reach_of(geometry, wanted)), wanted};
}

Enclosure enclose_in_cylinder(const Geometry& geometry, const Grid& wanted, const Orbit& orbit) {
  const auto with_rays_of = [&](const Grid& grid) {
    const RayReach ray_reach = ray_reach_of(geometry, grid);
    const Range rows = rows_that_see(geometry, wanted, ray_reach);
    return grown(rows, wanted, box_crossed(geometry, orbit, rows, ray_reach, wanted));
  };
  // The supersampling depends on the grid that is solved for, which the first pass approximates.
  return with_rays_of(with_rays_of(wanted).grid);
}

Enclosure trimmed(Enclosure enclosure, const Orbit& orbit) {
  Grid& grid = enclosure.grid;
  for (int a = 0; a < 3; ++a) {
    if (std::abs(dot(orbit.axis, grid.axes[a])) > 1e-3) continue;
    const double radius = 1.05 * std::ranges::max(orbit.reach) / grid.voxel[a] + 2;
    const double axis = dot(orbit.center - grid.origin(), grid.axes[a]) / grid.voxel[a];
    const auto size = double(grid.size[a]);
    const double first = std::clamp(std::floor(axis - radius), 0.0, size - 1);
    const double last = std::clamp(std::ceil(axis + radius), first, size - 1);
    grid.center = grid.center + 0.5 * (first + last - (size - 1)) * grid.voxel[a] * grid.axes[a];
    grid.size[a] = Index(last - first) + 1;
    enclosure.corner[a] -= Index(first);
  }
  return enclosure;
}

Enclosure enclose_in_layer(const Geometry& geometry, const Grid& wanted, bool truncated) {
  const Enclosure confined = confined_to(geometry, wanted);
  const std::optional<int> axis = layer_axis(geometry, wanted);
  if (!axis) return confined;

  const Detector detector = geometry.detector();
  Box all = box_between_faces(geometry.views().front(), detector, wanted, *axis);
  for (const View& view : geometry.views()) {
    const Box own = box_between_faces(view, detector, wanted, *axis);
    for (int a = 0; a < 3; ++a) {
      const auto [least, highest_low] = std::minmax(all[a].low, own[a].low);
      const auto [lowest_high, most] = std::minmax(all[a].high, own[a].high);
      all[a] = truncated ? ValueRange{least, most} : ValueRange{highest_low, lowest_high};
    }
  }
  Enclosure enclosure = grown({0, detector.rows}, wanted, all);
  enclosure.in_slices = axis == 2;
  return enclosure;
}

}  // namespace conebeam
