#include "conebeam/orbit.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "geometry/coverage.hpp"
#include "geometry/helix.hpp"
#include "geometry/laminography.hpp"
#include "geometry/orbit_fit.hpp"
#include "geometry/orbit_path.hpp"
#include "geometry/placements.hpp"

namespace conebeam {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The angle in degrees between `step`, a direction on the detector, and the source's motion.
double roll_of(Vec3 step, const View& view, Detector detector, const Orbit& orbit) {
  const Vec3 level = motion_on_detector(view, detector, {orbit.axis, orbit.center});
  return degrees(std::atan2(norm(cross(step, level)), std::abs(dot(step, level))));
}

/// Whether the source moves along the columns rather than the rows, by over a degree on average.
/// That margin keeps a detector that only translates upright: its rows follow the motion as often
/// as its columns do.
bool is_sideways(const Geometry& geometry, const Orbit& orbit) {
  const Detector detector = geometry.detector();
  double excess = 0;
  for (const View& view : geometry.views()) {
    excess += roll_of(view.column_step, view, detector, orbit) -
              roll_of(view.row_step, view, detector, orbit);
  }
  return excess > double(geometry.view_count());
}

/// Finds where the axis appears on the detector, and from that the field's height and resolution.
void measure_axis(const Geometry& geometry, Orbit& orbit) {
  const Detector detector = geometry.detector();
  const double share = 1 / double(geometry.view_count());
  double height = 0;
  for (const View& view : geometry.views()) {
    const ProjectionMatrix matrix = view.matrix();
    const auto column_at = [&](double row) {
      const Vec3 point = orbit.center + height_at(matrix, row, orbit) * orbit.axis;
      return matrix.column(point) / matrix.depth(point);
    };
    const double middle = detector.middle_row();
    const double slope = column_at(middle + 0.5) - column_at(middle - 0.5);
    const double distance = dot(view.first_pixel - view.source, view.normal());
    const Vec3 seen = orbit.center + height_at(matrix, middle, orbit) * orbit.axis;
    const double shrink = view.parallel ? 1 : dot(seen - view.source, view.normal()) / distance;

    height += share * height_at(matrix, middle, orbit);
    orbit.field_height +=
        share * double(detector.rows) *
        std::abs(height_at(matrix, middle + 0.5, orbit) - height_at(matrix, middle - 0.5, orbit));
    orbit.axis_column += share * column_at(middle);
    orbit.axis_tilt +=
        share * degrees(std::atan2(slope * norm(view.column_step), norm(view.row_step)));
    orbit.resolution += share * shrink * norm(view.column_step);
    orbit.source_detector += view.parallel ? 0 : share * distance;
  }
  orbit.field_center = orbit.center + height * orbit.axis;
}

/// Finds the sources' angles, and how far the detector reaches on either side of the axis.
void measure_fan(const Geometry& geometry, Orbit& orbit) {
  const Detector detector = geometry.detector();
  orbit.reach = {infinity, infinity};
  orbit.overlap = infinity;
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, {orbit.axis, orbit.center});
    const auto sides = [&](double row) { return reach_of(view, detector.columns, row, orbit); };
    const auto middle = sides(detector.middle_row());
    orbit.reach = {std::min(orbit.reach[0], middle[0]), std::min(orbit.reach[1], middle[1])};
    orbit.overlap = std::min({orbit.overlap, std::ranges::min(sides(0)),
                              std::ranges::min(sides(double(detector.rows - 1)))});
    orbit.angles.push_back(frame.angle());
    orbit.source_axis += frame.radius / double(geometry.view_count());
  }
}

}  // namespace

std::string to_string(Coverage coverage) {
  constexpr std::array names{"full scan", "offset detector", "short scan", "limited angle"};
  return names.at(std::size_t(coverage));
}

std::string to_string(OrbitPath path) {
  constexpr std::array names{"circle", "helix", "laminography"};
  return names.at(std::size_t(path));
}

Orbit analyse_orbit(const Geometry& geometry) {
  if (const auto helix = fit_helix(geometry)) return helical_orbit(geometry, *helix);
  const RotationAxis axis = fit_axis(geometry);
  Orbit orbit{.axis = axis.direction, .center = axis.center};
  orbit.sideways = is_sideways(geometry, orbit);
  const Geometry upright = orbit.sideways ? transposed(geometry) : geometry;
  for (const View& view : upright.views()) {
    orbit.roll = std::max(orbit.roll, roll_of(view.column_step, view, upright.detector(), orbit));
  }
  if (const auto angle = laminography_angle(upright, axis)) {
    orbit.path = OrbitPath::laminography;
    orbit.laminography = *angle;
    measure_plate(upright, orbit);
  } else {
    measure_axis(upright, orbit);
    measure_fan(upright, orbit);
  }
  check_coverage(upright, orbit);
  // This runs last, because a path that is not flat explains any other refusal.
  check_path(upright, orbit);
  return orbit;
}

}  // namespace conebeam
