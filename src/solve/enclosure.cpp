#include "solve/enclosure.hpp"

#include <algorithm>
#include <optional>

#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"
#include "geometry/footprint.hpp"
#include "geometry/orbit_fit.hpp"
#include "solve/supersampling.hpp"

namespace conebeam {
namespace {

constexpr ValueRange no_values{HUGE_VAL, -HUGE_VAL};

void widen(ValueRange& range, double value) {
  range = {std::min(range.low, value), std::max(range.high, value)};
}

/// How far from a pixel's centre its rays lie, in columns and in rows.
using Spill = std::array<double, 2>;

Spill spill_of(const Geometry& geometry, const Grid& grid) {
  Spill spill{};
  for (const View& view : geometry.views()) {
    const auto density = rays_per_pixel(view, geometry.detector(), grid);
    for (int k = 0; k < 2; ++k) {
      if (density[k] > 1) spill[k] = std::max(spill[k], 0.5 + 0.5 / density[k]);
    }
  }
  return spill;
}

/// The rows whose rays pass through the voxels, in any view.
Range rows_that_see(const Geometry& geometry, const Grid& grid, Spill spill) {
  const Detector detector = geometry.detector();
  // Thin slices in the outermost rows share a pixel with others that few rays cross, and converge
  // more slowly. One more row at each end keeps them out of the grid.
  const double margin = spill[1] > 0 ? spill[1] + 1 : 0;
  ValueRange rows = no_values;
  for (const View& view : geometry.views()) {
    const auto [across, down] = shadow_of(grid, view);
    const auto meets = [](ValueRange span, Index size, double more) {
      return span.high + more > 0 && span.low - more < double(size - 1);
    };
    if (!meets(across, detector.columns, spill[0]) || !meets(down, detector.rows, spill[1]))
      continue;
    widen(rows, std::max(std::floor(down.low - margin) + 1, 0.0));
    widen(rows, std::min(std::ceil(down.high + margin) - 1, double(detector.rows - 1)));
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
                                      Spill spill, const Grid& grid) {
  const double radius = std::ranges::max(orbit.reach) + 0.5 * orbit.resolution;
  ValueRange heights = no_values;
  for (const View& view : geometry.views()) {
    const Vec3 outward = RotatingFrame(view, {orbit.axis, orbit.center}).outward;
    for (const double row : {double(rows.begin) - spill[1], double(rows.end - 1) + spill[1]}) {
      for (const double column : {-spill[0], double(geometry.detector().columns - 1) + spill[0]}) {
        const Vec3 pixel = view.pixel(column, row);
        const Vec3 ray = view.ray(column, row);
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

Enclosure enclose_rays(const Geometry& geometry, const Grid& wanted, Spill spill,
                       const std::optional<Orbit>& orbit) {
  Enclosure enclosure{rows_that_see(geometry, wanted, spill), wanted, {}, orbit};
  if (!enclosure.orbit) return enclosure;

  const auto box = box_crossed(geometry, *enclosure.orbit, enclosure.rows, spill, wanted);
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

Enclosure enclose(const Geometry& geometry, const Grid& wanted, bool confined) {
  const std::optional<Orbit> orbit = confined ? std::nullopt : level_orbit(geometry);
  // The rays are those of the grid that is solved for, which a first try finds nearly enough.
  const Grid first = enclose_rays(geometry, wanted, spill_of(geometry, wanted), orbit).grid;
  return enclose_rays(geometry, wanted, spill_of(geometry, first), orbit);
}

}  // namespace conebeam
