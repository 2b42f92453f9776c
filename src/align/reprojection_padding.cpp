#include "align/reprojection_padding.hpp"

#include <algorithm>
#include <cmath>

#include "align/priors.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam::alignment {
namespace {

/// Rows are extended by this fraction of their length. If they end within the object, the extension
/// gives what lies just beyond the field a place in the volume.
double continued_share(bool truncated) { return truncated ? 0.25 : 0.15; }

struct Interval {
  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  double low = HUGE_VAL;
  double high = -HUGE_VAL;
};

/// The heights above the orbit's centre at which rays cross a cylinder about the axis.
Interval heights_seen(const Geometry& geometry, const Orbit& orbit, double radius) {
  const Detector size = geometry.detector();
  Interval heights;
  for (const View& view : geometry.views()) {
    const Vec3 outward = RotatingFrame(view, {orbit.axis, orbit.center}).outward;
    for (const Index column : {Index{0}, size.columns - 1}) {
      for (const Index row : {Index{0}, size.rows - 1}) {
        const Vec3 ray = view.ray(double(column), double(row));
        const Vec3 pixel = view.pixel(double(column), double(row)) - orbit.center;
        for (const double depth : {-radius, radius}) {
          const Vec3 point = pixel + (depth - dot(pixel, outward)) / dot(ray, outward) * ray;
          heights.include(dot(point, orbit.axis));
        }
      }
    }
  }
  return heights;
}

/// The range of rows onto which a cylinder of this radius and these heights projects.
Interval rows_seen(const Geometry& geometry, const Orbit& orbit, double radius, Interval heights) {
  Interval rows;
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, {orbit.axis, orbit.center});
    const ProjectionMatrix matrix = view.matrix();
    for (const Vec3 way : {frame.outward, -frame.outward, frame.tangent, -frame.tangent}) {
      for (const double height : {heights.low, heights.high}) {
        const Vec3 point = orbit.center + height * orbit.axis + radius * way;
        rows.include(matrix.row(point) / matrix.depth(point));
      }
    }
  }
  return rows;
}

}  // namespace

ReprojectionPadding::ReprojectionPadding(const Geometry& geometry, bool truncated)
    : measured(geometry.detector()) {
  const Orbit orbit = analyse_orbit(geometry);
  // Both sides are padded to the same distance from the axis, unless the detector is displaced so
  // far that its short side lies within the object. The opposite views then measure what that side
  // lacks.
  const std::array sides{orbit.axis_column, double(measured.columns - 1) - orbit.axis_column};
  const double longer = std::ranges::max(sides);
  const double reach = longer + continued_share(truncated) * double(measured.columns);
  const auto added = [&](double side) {
    return orbit.coverage == Coverage::offset && side < longer ? 0 : std::lround(reach - side);
  };
  left = added(sides[0]);

  // The corners of the grid must stay clear of the source.
  const double widest = geometry.parallel() ? HUGE_VAL : 0.65 * orbit.source_axis;
  const double radius = std::min(reach * orbit.resolution, widest);
  const double field_radius = std::min(orbit.field_radius, radius);
  const Interval heights = heights_seen(geometry, orbit, field_radius);
  const Interval rows = rows_seen(geometry, orbit, field_radius, heights);
  const double beyond = std::max({-rows.low, rows.high - double(measured.rows - 1), 0.0});
  top = std::min(Index(std::ceil(beyond - 1e-3)), measured.rows + 1);
  padded = {left + measured.columns + added(sides[1]), measured.rows + 2 * top};
  unsure_rows = 0.5 * beyond;

  const double thickness = orbit.field_height / double(measured.rows);
  const Index width = std::lround(2 * radius / orbit.resolution);
  const Vec3 across = unit(cross(axes_around(orbit.axis)[1], orbit.axis));
  grid = {{width, width, 1 + Index(std::ceil((heights.high - heights.low) / thickness - 1e-3))},
          {orbit.resolution, orbit.resolution, thickness},
          orbit.center + 0.5 * (heights.low + heights.high) * orbit.axis,
          {across, cross(orbit.axis, across), orbit.axis}};

  const auto rise = [](Index k, Index length) {
    return float(std::pow(std::sin(radians(90 * (double(k) + 0.5) / double(length))), 2));
  };
  const Index right = padded.columns - measured.columns - left;
  taper.assign(padded.columns, 1);
  for (Index k = 0; k < left; ++k) taper[k] = rise(k, left);
  for (Index k = 0; k < right; ++k) taper[taper.size() - 1 - k] = rise(k, right);
}

Index ReprojectionPadding::bytes(Index views) const {
  return Index{sizeof(float)} * (views * (measured.pixels() + padded.pixels()) + grid.voxels()) +
         bytes_to_flatten(grid.size[0], grid.size[2]);
}

Geometry ReprojectionPadding::padded_geometry(const Geometry& geometry) const {
  std::vector<View> views = geometry.views();
  for (View& view : views) view.first_pixel = view.pixel(-double(left), -double(top));
  return {padded, std::move(views)};
}

void ReprojectionPadding::pad(std::span<const float> view, float* out) const {
  const auto [columns, rows] = measured;
  for (Index y = 0; y < padded.rows; ++y) {
    const float* row = &view[std::clamp<Index>(y - top, 0, rows - 1) * columns];
    for (Index x = 0; x < padded.columns; ++x) {
      *out++ = taper[x] * row[std::clamp<Index>(x - left, 0, columns - 1)];
    }
  }
}

}  // namespace conebeam::alignment
