#include "geometry/orbit_path.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "geometry/laminography.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {
namespace {

/// The angle in degrees by which the source may leave the orbit's plane, as when the object nods.
constexpr double most_source_elevation = 6;

/// On a detector of few rows, a slight tilt or offset is enough to carry every slice off its edge.
void check_row_count(const Geometry& geometry, Orbit& orbit) {
  const double radius = 0.5 * std::ranges::min(orbit.reach);
  const double middle = geometry.detector().middle_row();
  double stray = 0;
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, {orbit.axis, orbit.center});
    const ProjectionMatrix matrix = view.matrix();
    for (const Vec3 way : {frame.outward, -frame.outward, frame.tangent, -frame.tangent}) {
      const Vec3 point = orbit.field_center + radius * way;
      stray = std::max(stray, std::abs(matrix.row(point) / matrix.depth(point) - middle));
    }
  }
  if (stray > middle + 0.02) {
    orbit.warnings.push_back(
        {fmt::format("even the middle slice falls {:.2g} rows beyond the detector in some views, "
                     "so values will "
                     "be too low: the detector has too few rows for its tilt or its height",
                     stray - middle),
         "check --axis-tilt and --central-row, crop fewer rows, or use 'conebeam iterate'",
         Severity::doubt});
  }
}

/// Warns or refuses if the sources stray from a circle.
void check_circle(const Geometry& geometry, Orbit& orbit) {
  constexpr auto use_a_solver = "use 'conebeam iterate', which takes any orbit";
  const bool slants = orbit.path == OrbitPath::laminography;
  const auto height_in = [&](const View& view) {
    return slants ? focal_height(view, geometry.detector(), orbit)
                  : height_at(view.matrix(), geometry.detector().middle_row(), orbit);
  };
  double mean_height = 0;
  for (const View& view : geometry.views()) {
    mean_height += height_in(view) / double(geometry.view_count());
  }
  double rise = 0;
  double source_rise = 0;
  double bulge = 0;
  double swing = 0;
  for (const View& view : geometry.views()) {
    rise = std::max(rise, std::abs(height_in(view) - mean_height));
    if (view.parallel) {
      const Vec3 first = unit(geometry.views().front().source);
      swing = std::max(swing, degrees(std::abs(dot(unit(view.source) - first, orbit.axis))));
    } else {
      source_rise = std::max(source_rise, std::abs(dot(view.source - orbit.center, orbit.axis)));
      const double radius = RotatingFrame(view, {orbit.axis, orbit.center}).radius;
      bulge = std::max(bulge, std::abs(radius / orbit.source_axis - 1));
    }
  }
  if (!geometry.parallel()) {
    // A source that rises while it faces the same height acts like a wider cone angle.
    if (source_rise > rise) swing = degrees(std::atan2(source_rise, orbit.source_axis));
    rise = std::min(rise, source_rise);
  }
  const std::string straying = fmt::format(
      "the views stray {:.3g} mm along the axis from a circle, in a field {:.3g} mm high", rise,
      orbit.field_height);
  if (rise > 0.25 * orbit.field_height) {
    orbit.refusal = straying +
                    ": FDK needs a flat orbit, or a steady helix whose views are in order; " +
                    use_a_solver;
  } else if (rise > 0.05 * orbit.field_height && !geometry.parallel()) {
    // Parallel views that rise and fall still give exact values in the slices that all of them see.
    orbit.warnings.push_back(
        {straying + ": FDK assumes a flat orbit, not a helix", use_a_solver, Severity::doubt});
  }
  if (swing > (geometry.parallel() || slants ? 1 : most_source_elevation)) {
    orbit.warnings.push_back(
        {fmt::format(
             "the beam's angle to the axis varies by {:.1f} degrees: FDK assumes that it is fixed",
             swing),
         use_a_solver, Severity::doubt});
  }
  if (bulge > 0.05) {
    orbit.warnings.push_back(
        {fmt::format("the source's distance from the axis varies by {:.0f}%: FDK assumes a circle",
                     100 * bulge),
         use_a_solver, Severity::doubt});
  }
}

/// In laminography, the rows also limit the field's radius. Opposite views do not measure the same
/// rays there, so they cannot fully make up for the short side of a displaced detector.
void check_plate(const Geometry& geometry, Orbit& orbit) {
  orbit.field_radius = std::min(orbit.field_radius, plate_radius(geometry, orbit));
  if (orbit.coverage == Coverage::offset && orbit.field_radius > 1.5 * orbit.overlap) {
    orbit.warnings.push_back(
        {fmt::format("further than {:.3g} mm from the axis, the displaced detector sees each point "
                     "for only a part of the turn: layers keep their values and depths, but their "
                     "blur in other slices is lopsided",
                     orbit.overlap),
         "a centred detector avoids that"});
  }
}

}  // namespace

void check_path(const Geometry& upright, Orbit& orbit) {
  if (orbit.path == OrbitPath::laminography) {
    check_plate(upright, orbit);
  } else {
    check_row_count(upright, orbit);
  }
  check_circle(upright, orbit);
}

}  // namespace conebeam
