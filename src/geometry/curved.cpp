#include "geometry/curved.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

/// The largest angle, in degrees, between a ray and the normal of a curved detector or of its
/// plane.
constexpr double steepest_ray = 70;

/// The signed distance of a point in the view's plane from the line where that plane touches the
/// cylinder. It equals the arc length on the cylinder.
double arc_length(const View& view, Vec3 point) {
  return dot(point - view.source, around_cylinder(view)) - view.curve.offset;
}

/// How far one column lies from the next, around the cylinder.
double arc_per_column(const View& view) { return dot(view.column_step, around_cylinder(view)); }

/// A point's coordinates in the cylinder's cross-section, with the origin on the cylinder's axis. x
/// is parallel to the view's plane, and y points towards that plane.
Vec3 in_cross_section(const View& view, Vec3 point) {
  return {arc_length(view, point), view.curve.radius + dot(point - view.first_pixel, view.normal()),
          0};
}

std::array<double, 2> through_matrix(const View& view, Vec3 point) {
  const auto [column, row, depth] = view.matrix();
  return {column(point) / depth(point), row(point) / depth(point)};
}

}  // namespace

Vec3 around_cylinder(const View& view) {
  const Vec3 axis = unit(view.row_step);
  return unit(view.column_step - dot(view.column_step, axis) * axis);
}

Vec3 View::position(double column, double row) const {
  const Vec3 unrolled = pixel(column, row);
  if (!curved()) return unrolled;
  const double angle = arc_length(*this, unrolled) / curve.radius;
  return unrolled + curve.radius * ((std::sin(angle) - angle) * around_cylinder(*this) +
                                    (std::cos(angle) - 1) * normal());
}

std::array<double, 2> View::project(Vec3 point) const {
  if (!curved()) return through_matrix(*this, point);
  // In the cylinder's cross-section, the source is at s and the ray runs along d. The ray leaves
  // the cylinder at the greater root of |s + t d|² = radius². A ray that misses the cylinder, from
  // a source outside it, is given the nearest point, which is beyond the detector.
  const Vec3 around = around_cylinder(*this);
  const Vec3 away = normal();
  const Vec3 way = point - source;
  const Vec3 s = in_cross_section(*this, source);
  const Vec3 d{dot(way, around), dot(way, away), 0};
  const double b = dot(s, d) / dot(d, d);
  const double c = (dot(s, s) - curve.radius * curve.radius) / dot(d, d);
  const double t = std::sqrt(std::max(b * b - c, 0.0)) - b;
  const Vec3 hit = s + t * d;
  const Vec3 unrolled = source + t * way + (curve.radius - hit.y) * away +
                        (curve.radius * std::atan2(hit.x, hit.y) - hit.x) * around;
  return through_matrix(*this, unrolled);
}

View bent(View view, double radius, double column) {
  view.curve = {radius, dot(view.pixel(column, 0) - view.source, around_cylinder(view))};
  return view;
}

double touching_column(const View& view) {
  return -arc_length(view, view.first_pixel) / arc_per_column(view);
}

View unrolled_at(const View& view, double column) {
  const double angle = arc_length(view, view.pixel(column, 0)) / view.curve.radius;
  const Vec3 turn = (std::cos(angle) - 1) * around_cylinder(view) - std::sin(angle) * view.normal();
  View result = view;
  result.column_step = view.column_step + arc_per_column(view) * turn;
  result.first_pixel = view.position(column, 0) - column * result.column_step;
  return bent(result, view.curve.radius, column);
}

double column_behind(const View& view, Vec3 point) {
  const Vec3 place = in_cross_section(view, point);
  if (norm(place) < 0.05 * view.curve.radius) return view.project(point)[0];
  const double arc = view.curve.radius * std::atan(place.x / place.y);
  return touching_column(view) + arc / arc_per_column(view);
}

std::optional<std::string> radius_conflict(double radius, double source_axis,
                                           double source_detector) {
  const double axis_detector = source_detector - source_axis;
  if (2 * radius > source_detector || std::abs(radius - axis_detector) < 0.05 * radius) return {};
  return fmt::format(
      "a detector radius of {:.6g} mm contradicts the distances, as it leaves the source outside "
      "the cylinder: {:.6g} mm would centre that on the source, and {:.6g} mm on the axis",
      radius, source_detector, axis_detector);
}

bool could_reach(const View& view, double column) {
  if (!view.curved()) return true;
  const Vec3 pixel = in_cross_section(view, view.position(column, 0));
  const Vec3 ray = unit(pixel - in_cross_section(view, view.source));
  const double bend = degrees(arc_length(view, view.pixel(column, 0)) / view.curve.radius);
  return std::abs(bend) <= 180 &&
         std::min(ray.y, dot(ray, unit(pixel))) >= std::cos(radians(steepest_ray));
}

void validate_curve(const View& view, Detector detector, std::size_t index) {
  if (!view.curved()) return;
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("view {} of the geometry {}", index, why));
  };
  const auto [radius, offset] = view.curve;
  if (view.parallel) refuse("has a curved detector, which needs a cone beam");
  if (!(radius > 0 && radius <= max_length && std::isfinite(offset))) {
    refuse(fmt::format("has a detector radius of {:.6g} mm, which is no length", radius));
  }
  if (could_reach(view, 0) && could_reach(view, double(detector.columns - 1))) return;
  refuse(fmt::format(
      "has a detector radius of {:.6g} mm, which contradicts a detector {:.6g} mm wide at {:.6g} "
      "mm "
      "from the source: it would bend by {:.4g} degrees, and the rays to one end would run over {} "
      "degrees from the central ray, or from the detector's normal",
      radius, double(detector.columns) * norm(view.column_step),
      dot(view.first_pixel - view.source, view.normal()),
      degrees(double(detector.columns) * arc_per_column(view) / radius), steepest_ray));
}

Geometry flattened(const Geometry& geometry) {
  if (!geometry.curved()) return geometry;
  const Detector detector = geometry.detector();
  std::vector<View> views = geometry.views();
  double width = HUGE_VAL;
  for (View& view : views) {
    const auto on_plane = [&](Index column) {
      return through_matrix(view, view.position(double(column), detector.middle_row()))[0];
    };
    const double first = on_plane(0);
    width = std::min(width, on_plane(detector.columns - 1) - first);
    view.first_pixel = view.pixel(first, 0);
    view.curve = {};
  }
  return {{std::lround(width) + 1, detector.rows}, std::move(views)};
}

}  // namespace conebeam
