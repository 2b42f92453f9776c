#include "solve/enclosure.hpp"

#include <algorithm>
#include <optional>

#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"
#include "geometry/footprint.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {
namespace {

constexpr ValueRange no_values{HUGE_VAL, -HUGE_VAL};

void widen(ValueRange& range, double value) {
  range = {std::min(range.low, value), std::max(range.high, value)};
}

/// The rows whose rays pass through the voxels, in any view.
Range rows_that_see(const Geometry& geometry, const Grid& grid) {
  const Detector detector = geometry.detector();
  ValueRange rows = no_values;
  for (const View& view : geometry.views()) {
    const ProjectionMatrix matrix = view.matrix();
    std::array shadow{no_values, no_values};
    int ahead = 0;
    for (int corner = 0; corner < 8; ++corner) {
      const auto at = [&](int a) { return corner >> a & 1 ? double(grid.size[a]) : -1; };
      const Vec3 point = grid.position({at(0), at(1), at(2)});
      ahead += int(matrix.depth(point) * view.scale > 0);
      widen(shadow[0], matrix.column(point) / matrix.depth(point));
      widen(shadow[1], matrix.row(point) / matrix.depth(point));
    }
    if (ahead == 0) continue;
    if (ahead < 8) return {0, detector.rows};
    const auto meets = [](ValueRange span, Index size) {
      return span.high > 0 && span.low < double(size - 1);
    };
    if (!meets(shadow[0], detector.columns) || !meets(shadow[1], detector.rows)) continue;
    widen(rows, std::max(std::floor(shadow[1].low) + 1, 0.0));
    widen(rows, std::min(std::ceil(shadow[1].high) - 1, double(detector.rows - 1)));
  }
  if (rows.low > rows.high) {
    throw InputError("no view sees the grid: check its size, voxel and center");
  }
  return {Index(rows.low), Index(rows.high) + 1};
}

std::optional<Orbit> level_orbit(const Geometry& geometry) try {
  Orbit orbit = unwound_orbit(geometry);
  const bool level = std::abs(dot(geometry.views().front().normal(), orbit.axis)) < 0.25;
  if (orbit.refusal || !level) return {};
  return orbit;
} catch (const InputError&) {
  return {};  // The views have no axis, as in linear tomosynthesis.
}

/// The box, in voxels from the grid's middle, in which some rows' rays cross the field of view.
std::array<ValueRange, 3> box_crossed(const Geometry& geometry, const Orbit& orbit, Range rows,
                                      const Grid& grid) {
  const double radius = std::ranges::max(orbit.reach) + 0.5 * orbit.resolution;
  ValueRange heights = no_values;
  for (const View& view : geometry.views()) {
    const Vec3 outward = RotatingFrame(view, {orbit.axis, orbit.center}).outward;
    for (const Index row : {rows.begin, rows.end - 1}) {
      for (const Index column : {Index{0}, geometry.detector().columns - 1}) {
        const Vec3 pixel = view.pixel(double(column), double(row));
        const Vec3 ray = view.ray(double(column), double(row));
        for (const double depth : {-radius, radius}) {
          const double t = (depth - dot(pixel - orbit.center, outward)) / dot(ray, outward);
          widen(heights, dot(pixel + t * ray - orbit.center, orbit.axis));
        }
      }
    }
  }

  const Vec3 middle = orbit.center + 0.5 * (heights.low + heights.high) * orbit.axis;
  std::array<ValueRange, 3> box{};
  for (int a = 0; a < 3; ++a) {
    const double along = std::abs(dot(orbit.axis, grid.axes[a]));
    const double across = norm(cross(orbit.axis, grid.axes[a]));
    // A grid of the field's own width needs no more.
    const double reach = across * (radius / grid.voxel[a] - 1.5) +
                         along * 0.5 * (heights.high - heights.low) / grid.voxel[a];
    const double place = dot(middle - grid.center, grid.axes[a]) / grid.voxel[a];
    box[a] = {place - reach, place + reach};
  }
  return box;
}

}  // namespace

Enclosure enclose(const Geometry& geometry, const Grid& wanted, bool confined) {
  Enclosure enclosure{rows_that_see(geometry, wanted), wanted};
  if (!confined) enclosure.orbit = level_orbit(geometry);
  if (!enclosure.orbit) return enclosure;

  const auto box = box_crossed(geometry, *enclosure.orbit, enclosure.rows, wanted);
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

}  // namespace conebeam
