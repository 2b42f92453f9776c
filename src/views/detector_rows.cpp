#include "views/detector_rows.hpp"

#include <algorithm>
#include <utility>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "geometry/orbit_fit.hpp"
#include "geometry/placements.hpp"
#include "views/binning.hpp"

namespace conebeam {

Scan turned(const Scan& scan) {
  if (scan.geometry.curved()) {
    throw InputError(
        "a curved detector bends along its rows, so its images cannot be turned; if they are "
        "stored on their side, give --rotate");
  }
  const Detector detector = scan.geometry.detector();
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) {
    view.first_pixel = view.pixel(double(detector.columns - 1), 0);
    view.column_step = std::exchange(view.row_step, -view.column_step);
  }
  const Geometry geometry({detector.rows, detector.columns}, std::move(views));

  if (std::optional<Unbinned> whole = unbinned(scan)) {
    // Turning the stored pixels first leaves the binning to the device.
    const auto [columns, rows] = whole->bin;
    const Scan used =
        cropped(std::move(whole->scan), {0, detector.columns * columns}, {0, detector.rows * rows});
    Scan result = binned(turned(used), rows, columns);
    result.geometry = geometry;
    return result;
  }
  std::optional<Exposure> exposure;
  if (scan.exposure) {
    exposure = {turned_image(scan.exposure->flat, detector, 1),
                turned_image(scan.exposure->dark, detector, 1), scan.exposure->view_scale};
  }
  return {geometry, turned_source(scan.projections, 1), std::move(exposure), scan.assumed_lengths};
}

OuterEnds outer_ends(const Geometry& geometry, const Orbit& orbit, Index view) {
  if (!orbit.displaced) return {};
  const Detector detector = geometry.detector();
  const RotatingFrame frame(geometry.views()[view], {orbit.axis, orbit.center});
  const double first = std::abs(frame.miss_distance(0, detector.middle_row()));
  const double last =
      std::abs(frame.miss_distance(double(detector.columns - 1), detector.middle_row()));
  if (!orbit.alternates) return {first > last, first <= last};
  const double farthest = std::ranges::max(orbit.reach);
  return {!is_inner_edge(first, farthest), !is_inner_edge(last, farthest)};
}

OuterEnds outer_ends(const Geometry& geometry, const Orbit& orbit) {
  return orbit.alternates ? OuterEnds{} : outer_ends(geometry, orbit, 0);
}

double axis_column_in(const View& view, const Orbit& orbit) {
  return view.project(orbit.field_center)[0];
}

Range filtered_columns(const Geometry& geometry, const Orbit& orbit) {
  const Index columns = geometry.detector().columns;
  if (!orbit.displaced) return {0, columns};
  // Even after a short scan, a part of the field reaches as far as the long side.
  const double radius = orbit.coverage == Coverage::offset && !orbit.alternates
                            ? orbit.field_radius
                            : std::ranges::max(orbit.reach) + 0.5 * orbit.resolution;
  double low = 0;
  auto high = double(columns - 1);
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, {orbit.axis, orbit.center});
    const ProjectionMatrix matrix = view.matrix();
    const double nearing =
        -dot(matrix.depth.gradient, frame.outward) / matrix.depth(orbit.field_center);
    const double sine = std::min(radius * nearing, 0.99);
    for (const double side : {-1, 1}) {
      // This is the point at which a ray is tangent to the field.
      const Vec3 way = sine * frame.outward + side * std::sqrt(1 - sine * sine) * frame.tangent;
      const Vec3 point = orbit.field_center + radius * way;
      const double column = matrix.column(point) / matrix.depth(point);
      low = std::min(low, column);
      high = std::max(high, column);
    }
  }
  // The slack allows for the spread of a rolled detector's rows.
  const double slack = 1 + geometry.detector().middle_row() *
                               std::tan(radians(std::min(orbit.roll, max_filtered_roll)));
  const auto limit = double((orbit.alternates ? 8 : 2) * columns);
  return {Index(std::max(std::floor(low - slack), -limit)),
          Index(std::min(std::ceil(high + slack), 2 * limit)) + 1};
}

}  // namespace conebeam
