#include "geometry/laminography.hpp"

#include <algorithm>
#include <cmath>

namespace conebeam {
namespace {

/// A smaller angle, in degrees, is a slight misalignment of an ordinary circle.
constexpr double least_laminography = 2;

/// With a detector parallel to the axis, a scan is laminography only if every ray slants by at
/// least this many degrees.
constexpr double least_slant_of_upright = 15;

/// From this angle on, in degrees, the object is taken to be a plate.
constexpr double least_plate_angle = 10;

/// The planes through the source and the detector's outermost pixels. None of these forms is
/// negative for a point that falls between them.
std::array<LinearForm, 4> beam_walls(View view, Detector detector) {
  view.scale = 1;
  const auto [column, row, depth] = view.matrix();
  return {column, double(detector.columns - 1) * depth + -1 * column, row,
          double(detector.rows - 1) * depth + -1 * row};
}

/// The distance from `point` along the unit vector `way` to the first of the beam's walls. It is
/// negative if the point already lies beyond a wall.
double distance_to_wall(const std::array<LinearForm, 4>& walls, Vec3 point, Vec3 way) {
  double room = HUGE_VAL;
  for (const LinearForm& wall : walls) {
    const double slope = dot(wall.gradient, way);
    const bool parallel = slope > -(wall(point) < 0 ? 0.1 : 1e-9) * norm(wall.gradient);
    if (!parallel) room = std::min(room, -wall(point) / slope);
  }
  return room;
}

/// The plate's assumed position along the axis, from the orbit's centre. Usually this is the point
/// that projects to the detector's middle. But a detector that faces the origin may have been moved
/// along its columns, as with --central-row, and the plate is then still at the origin.
double plate_height(const Geometry& geometry, const Orbit& orbit) {
  const Detector detector = geometry.detector();
  double focus = 0;
  for (const View& view : geometry.views()) {
    focus += focal_height(view, detector, orbit) / double(geometry.view_count());
  }
  const double origin = -dot(orbit.center, orbit.axis);
  const View& view = geometry.views().front();
  const auto room = [&, walls = beam_walls(view, detector)](double way) {
    return distance_to_wall(walls, orbit.center + focus * orbit.axis, way * orbit.axis);
  };
  const double apart = std::abs(origin - focus);
  const double miss = norm(cross(orbit.center + origin * orbit.axis - view.source, view.normal()));
  const bool faces_origin =
      view.parallel || miss < 0.25 * apart * norm(cross(orbit.axis, view.normal()));
  return faces_origin && apart < 0.5 * std::min(room(1), room(-1)) ? origin : focus;
}

/// Finds the image of the axis, and the scale at the field's center.
void measure_focus(const Geometry& geometry, Orbit& orbit) {
  const double share = 1 / double(geometry.view_count());
  for (const View& view : geometry.views()) {
    const ProjectionMatrix matrix = view.matrix();
    const Vec3 focus = orbit.field_center;
    const double column = matrix.column(focus) / matrix.depth(focus);
    const double row = matrix.row(focus) / matrix.depth(focus);
    const double across = dot(matrix.column.gradient - column * matrix.depth.gradient, orbit.axis);
    const double down = dot(matrix.row.gradient - row * matrix.depth.gradient, orbit.axis);
    // On a detector that does not turn with the source, the axis lies along a row at times.
    const double slope = std::abs(down) > std::abs(across) ? across / down : 0;
    orbit.axis_column += share * (column + slope * (geometry.detector().middle_row() - row));
    orbit.axis_tilt +=
        share * degrees(std::atan2(slope * norm(view.column_step), norm(view.row_step)));

    const double distance = dot(view.first_pixel - view.source, view.normal());
    const double shrink = view.parallel ? 1 : dot(focus - view.source, view.normal()) / distance;
    orbit.resolution += share * shrink * norm(view.column_step);
    orbit.source_detector += view.parallel ? 0 : share * distance;
  }
}

/// The least distance, in the plate's plane, that the first and last rows reach on either side of
/// the axis. The rows are assumed to run along the source's motion.
double overlap_on_plate(const View& view, Detector detector, const Orbit& orbit) {
  double overlap = HUGE_VAL;
  for (const double row : {0.0, double(detector.rows - 1)}) {
    const auto [low, high] =
        std::minmax({place_on_plate(view, 0, row, orbit),
                     place_on_plate(view, double(detector.columns - 1), row, orbit)});
    overlap = std::min({overlap, -low, high});
  }
  return overlap;
}

}  // namespace

std::optional<double> laminography_angle(const Geometry& geometry, const RotationAxis& axis) {
  const Detector detector = geometry.detector();
  const auto slant = [&](Vec3 ray) {
    return degrees(std::asin(std::clamp(-dot(unit(ray), axis.direction), -1.0, 1.0)));
  };
  const double share = 1 / double(geometry.view_count());
  double central = 0;
  double lean = 0;
  double lowest = 90;
  double highest = -90;
  for (const View& view : geometry.views()) {
    central += share * slant(view.ray(detector.middle_column(), detector.middle_row()));
    lean += share * slant(view.normal());
    for (const double column : {0.0, double(detector.columns - 1)}) {
      for (const double row : {0.0, double(detector.rows - 1)}) {
        lowest = std::min(lowest, slant(view.ray(column, row)));
        highest = std::max(highest, slant(view.ray(column, row)));
      }
    }
  }
  const double flattest = central > 0 ? lowest : -highest;
  // A parallel beam makes the same image however the detector is tilted.
  const bool leans_along = geometry.parallel() || lean / central > 0.5;
  if (std::abs(central) > least_laminography &&
      flattest > (leans_along ? 0 : least_slant_of_upright)) {
    return central;
  }
  return {};
}

bool expects_plate(const Orbit& orbit) {
  return orbit.path == OrbitPath::laminography &&
         std::abs(orbit.laminography) > least_plate_angle - 1e-6;
}

double default_height(const Orbit& orbit) {
  return expects_plate(orbit) ? std::min(orbit.field_height, 0.5 * orbit.field_radius)
                              : orbit.field_height;
}

double focal_height(const View& view, Detector detector, const Orbit& orbit) {
  // The axis projects to a straight line. At the wanted point, the offset from the detector's
  // middle is perpendicular to that line. Each offset is in mm and multiplied by the depth, which
  // makes it linear in the height.
  const auto [column, row, depth] = view.matrix();
  double at_center = 0;
  double per_mm = 0;
  for (const LinearForm& offset :
       {norm(view.column_step) * (column + -detector.middle_column() * depth),
        norm(view.row_step) * (row + -detector.middle_row() * depth)}) {
    const double slope = dot(offset.gradient, orbit.axis);
    const double along_line =
        slope * depth(orbit.center) - offset(orbit.center) * dot(depth.gradient, orbit.axis);
    at_center += along_line * offset(orbit.center);
    per_mm += along_line * slope;
  }
  return -at_center / per_mm;
}

double place_on_plate(const View& view, double column, double row, const Orbit& orbit) {
  const Vec3 pixel = view.pixel(column, row) - orbit.field_center;
  const Vec3 ray = view.ray(column, row);
  const Vec3 crossing = pixel - dot(pixel, orbit.axis) / dot(ray, orbit.axis) * ray;
  return dot(crossing, RotatingFrame(view, {orbit.axis, orbit.center}).tangent);
}

void measure_plate(const Geometry& geometry, Orbit& orbit) {
  const Detector detector = geometry.detector();
  const auto count = double(geometry.view_count());
  const double height = plate_height(geometry, orbit);
  orbit.field_center = orbit.center + height * orbit.axis;
  measure_focus(geometry, orbit);

  // The axis may never leave a steep cone, so the field is limited to the distance of the source's
  // plane.
  double above = geometry.parallel() ? HUGE_VAL : std::abs(height);
  double below = above;
  orbit.reach = {HUGE_VAL, HUGE_VAL};
  orbit.overlap = HUGE_VAL;
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, {orbit.axis, orbit.center});
    const auto room = [&, walls = beam_walls(view, detector)](Vec3 way) {
      return distance_to_wall(walls, orbit.field_center, way);
    };
    above = std::min(above, room(orbit.axis));
    below = std::min(below, room(-orbit.axis));
    orbit.reach = {std::min(orbit.reach[0], room(-frame.tangent)),
                   std::min(orbit.reach[1], room(frame.tangent))};
    orbit.overlap = std::min(orbit.overlap, overlap_on_plate(view, detector, orbit));
    orbit.angles.push_back(frame.angle());
    orbit.source_axis += frame.radius / count;
  }
  orbit.field_height = std::max(above + below, 0.0) + orbit.resolution;
  if (!geometry.parallel()) orbit.laminography = degrees(std::atan2(-height, orbit.source_axis));
}

double plate_radius(const Geometry& geometry, const Orbit& orbit) {
  const RotationAxis axis{orbit.axis, orbit.center};
  const double long_side = orbit.reach[1] > orbit.reach[0] ? 1 : -1;
  double radius = HUGE_VAL;
  for (const View& view : geometry.views()) {
    const Vec3 outer = long_side * RotatingFrame(view, axis).tangent;
    for (const LinearForm& wall : beam_walls(view, geometry.detector())) {
      const Vec3 inwards = axis.across(wall.gradient);
      if (orbit.coverage == Coverage::offset && dot(unit(inwards), outer) > 0.7) continue;
      radius = std::min(radius, wall(orbit.field_center) / norm(inwards));
    }
  }
  return std::max(radius, 0.0) + 0.5 * orbit.resolution;
}

}  // namespace conebeam
