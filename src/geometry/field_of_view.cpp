#include "geometry/field_of_view.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "geometry/angles.hpp"
#include "geometry/curved.hpp"
#include "geometry/orbit_fit.hpp"
#include "geometry/placements.hpp"

namespace conebeam {
namespace field {

using Heights = FieldOfView::Heights;
constexpr Heights nowhere{HUGE_VAL, -HUGE_VAL};

/// Views closer than this, in degrees, add cost without changing the field's boundary.
constexpr double view_spacing = 2.5;

/// The rays of one view. They fill a pyramid, or a prism, between four walls.
struct Beam {
  View view;
  /// All four are non-negative for a point that projects onto the detector.
  std::array<LinearForm, 4> walls;

  /// Only the rows from `rows[0]` to `rows[1]` count.
  Beam(View pose, Detector detector, std::array<double, 2> rows) : view(pose) {
    pose.scale = 1;
    const auto [column, row, depth] = pose.matrix();
    walls = {column + 0.5 * depth, (double(detector.columns) - 0.5) * depth + -1 * column,
             row + (0.5 - rows[0]) * depth, (rows[1] + 0.5) * depth + -1 * row};
  }

  /// The interval of the line through `foot` along `axis` that lies inside the beam.
  [[nodiscard]] Heights seen_along(Vec3 foot, Vec3 axis) const {
    Heights seen{-HUGE_VAL, HUGE_VAL};
    for (const LinearForm& wall : walls) {
      // For a wall parallel to the axis, `crossing` is infinite, which keeps all of the line or
      // none.
      const double slope = dot(wall.gradient, axis) + 0.0;
      const double crossing = -wall(foot) / slope;
      if (slope >= 0) seen.bottom = std::max(seen.bottom, crossing);
      if (slope < 0) seen.top = std::min(seen.top, crossing);
    }
    return seen.bottom <= seen.top ? seen : nowhere;
  }
};

/// The beams of views that are spread along the orbit, with those at both ends of every gap.
std::vector<Beam> spread_beams(const Geometry& geometry, const Orbit& orbit) {
  const auto along = [&](Index view) { return wrap(orbit.angles[view] - orbit.start); };

  // If the detector drifts or jitters along the axis, only the rows that all views share count.
  std::vector<double> middles;
  for (const View& view : geometry.views()) {
    const ProjectionMatrix matrix = view.matrix();
    middles.push_back(matrix.row(orbit.field_center) / matrix.depth(orbit.field_center));
  }
  const auto [least, most] = std::ranges::minmax(middles);
  const auto last_row = double(geometry.detector().rows - 1);

  std::vector<Beam> beams;
  for (DetectorPlacement& placement : placements_of(geometry, orbit)) {
    std::vector<Index>& order = placement.views;
    std::ranges::sort(order, {}, along);
    double last = -HUGE_VAL;
    for (std::size_t k = 0; k < order.size(); ++k) {
      if (k + 1 < order.size() && along(order[k + 1]) - last <= view_spacing) continue;
      beams.emplace_back(
          geometry.views()[order[k]], geometry.detector(),
          std::array{middles[order[k]] - least, last_row + middles[order[k]] - most});
      last = along(order[k]);
    }
  }
  return beams;
}

/// The part of the line through `foot` along the axis that lies in the field. A point is inside if
/// every window of directions as wide as the largest allowed gap holds a view that sees it. So the
/// top is the minimum, over the windows, of the highest point that a view in the window sees.
///
/// In laminography, the direction is that of the source from the axis, and opposite directions
/// count as different. With a displaced detector, either of two opposite directions is enough.
Heights field_along(Vec3 foot, std::span<const Beam> beams, const std::array<Vec3, 3>& frame,
                    const Orbit& orbit) {
  const bool slants = orbit.path == OrbitPath::laminography;
  const double period = slants && orbit.coverage != Coverage::offset ? 360 : 180;
  struct Ray {
    double direction;
    Heights seen;
  };
  std::vector<Ray> rays;
  rays.reserve(2 * beams.size());
  for (const Beam& beam : beams) {
    const Vec3 way =
        beam.view.parallel ? beam.view.source : (slants ? orbit.center : foot) - beam.view.source;
    const double direction = degrees(std::atan2(dot(way, frame[1]), dot(way, frame[0])));
    rays.push_back({wrap(direction, period), beam.seen_along(foot, frame[2])});
  }
  std::ranges::sort(rays, {}, &Ray::direction);
  for (std::size_t k = 0; k < beams.size(); ++k) {
    rays.push_back({rays[k].direction + period, rays[k].seen});
  }

  // A gap in the scan's own angles is reported for the whole orbit. It excludes no point, so the
  // window is widened to span it.
  double window = widest_gap + view_spacing;
  for (std::size_t k = 0; k < beams.size(); ++k) {
    window = std::max(window, rays[k + 1].direction - rays[k].direction);
  }
  Heights inside{-HUGE_VAL, HUGE_VAL};
  for (std::size_t first = 0; first < beams.size(); ++first) {
    Heights seen = nowhere;
    for (std::size_t k = first + 1;
         k < rays.size() && rays[k].direction - rays[first].direction <= window; ++k) {
      seen = {std::min(seen.bottom, rays[k].seen.bottom), std::max(seen.top, rays[k].seen.top)};
    }
    inside = {std::max(inside.bottom, seen.bottom), std::min(inside.top, seen.top)};
  }
  return inside;
}

/// The greatest number below `end` for which `holds` is true, given that it is true from 0 up to
/// that number and for no others. The search gallops outwards from `guess`, and then bisects.
template <class Predicate>
Index last_satisfying(const Predicate& holds, Index end, Index guess) {
  Index last = 0;
  for (Index stride = 1; end - last > 1; stride *= 2) {
    if (guess <= last || guess >= end) guess = std::midpoint(last, end);
    const bool held = holds(guess);
    (held ? last : end) = guess;
    guess += held ? stride : -stride;
  }
  return last;
}

/// An orthonormal frame: two directions across the axis, and then the axis.
std::array<Vec3, 3> frame_about(Vec3 axis) {
  const Vec3 across = unit(cross(axes_around(axis)[1], axis));
  return {across, cross(axis, across), axis};
}

}  // namespace field

FieldOfView::FieldOfView(const Geometry& geometry, const Orbit& orbit)
    : FieldOfView(orbit, [&orbit, beams = field::spread_beams(flattened(geometry), orbit),
                          frame = field::frame_about(orbit.axis)](Vec3 foot) {
        return field::field_along(foot, beams, frame, orbit);
      }) {}

FieldOfView::FieldOfView(const Orbit& orbit, const HeightsAt& heights_at_foot)
    : center_(orbit.field_center),
      frame_(field::frame_about(orbit.axis)),
      inner_radius_(HUGE_VAL),
      inner_heights_{-HUGE_VAL, HUGE_VAL},
      outer_heights_(field::nowhere) {
  tbb::parallel_for(0, spokes, [&](int k) {
    const double angle = radians(360.0 * k / spokes);
    const Vec3 outward = std::cos(angle) * frame_[0] + std::sin(angle) * frame_[1];
    const auto heights_at = [&](double radius) {
      return heights_at_foot(center_ + radius * outward);
    };
    constexpr Index divisions = 2048;
    const double division = (1.25 * std::ranges::max(orbit.reach) + orbit.resolution) / divisions;
    const auto is_inside = [&](Index n) {
      const Heights heights = heights_at(double(n) * division);
      return heights.bottom <= heights.top;
    };
    Spoke& spoke = spokes_[k];
    spoke.radius = division * double(field::last_satisfying(is_inside, divisions,
                                                            Index(orbit.field_radius / division)));
    for (int step = 0; step <= steps; ++step) {
      spoke.heights[step] = heights_at(spoke.radius * std::sin(radians(90.0 * step / steps)));
    }
  });

  for (const Spoke& spoke : spokes_) {
    inner_radius_ = std::min(inner_radius_, spoke.radius);
    outer_radius_ = std::max(outer_radius_, spoke.radius);
    for (const auto [bottom, top] : spoke.heights) {
      inner_heights_ = {std::max(inner_heights_.bottom, bottom), std::min(inner_heights_.top, top)};
      outer_heights_ = {std::min(outer_heights_.bottom, bottom), std::max(outer_heights_.top, top)};
    }
  }
}

Vec3 FieldOfView::in_frame(Vec3 vector) const {
  return {dot(vector, frame_[0]), dot(vector, frame_[1]), dot(vector, frame_[2])};
}

bool FieldOfView::contains(Vec3 point) const {
  return contains_in_frame(in_frame(point - center_));
}

std::array<LinearForm, 2> FieldOfView::enclosing_cylinder() const {
  const double radius = outer_radius_ * (1 + 1e-6) + 1e-9;  // The margin allows for rounding.
  const auto along = [&](Vec3 way) { return 1 / radius * LinearForm{way, -dot(way, center_)}; };
  return {along(frame_[0]), along(frame_[1])};
}

bool FieldOfView::contains_in_frame(Vec3 point) const {
  const auto spans = [&](Heights heights) {
    return point.z >= heights.bottom && point.z <= heights.top;
  };
  const double radius = std::sqrt(point.x * point.x + point.y * point.y);
  if (radius > outer_radius_ || !spans(outer_heights_)) return false;
  if (radius <= inner_radius_ && spans(inner_heights_)) return true;

  const double place = wrap(degrees(std::atan2(point.y, point.x))) * spokes / 360;
  const Spoke& before = spokes_[int(place) % spokes];
  const Spoke& after = spokes_[(int(place) + 1) % spokes];
  const double turn = place - std::floor(place);
  const double out =
      steps / 90.0 * degrees(std::asin(radius / std::lerp(before.radius, after.radius, turn)));
  if (!(out < steps)) return false;  // Beyond the rim, the arcsine is not a number.

  const auto between = [](Heights a, Heights b, double part) {
    return Heights{a.bottom + part * (b.bottom - a.bottom), a.top + part * (b.top - a.top)};
  };
  const auto along = [&, step = int(out)](const Spoke& spoke) {
    return between(spoke.heights[step], spoke.heights[step + 1], out - step);
  };
  return spans(between(along(before), along(after), turn));
}

bool FieldOfView::contains(const Grid& grid) const {
  const auto is_whole = [&](Range run) { return run.size() == grid.size[0]; };
  return std::ranges::all_of(runs(grid, 0), is_whole) &&
         std::ranges::all_of(runs(grid, grid.size[2] - 1), is_whole);
}

bool FieldOfView::meets(const Grid& grid) const {
  const Index depth = grid.size[2];
  // The middle slice nearly always settles it.
  for (Index k = 0; k < depth; ++k) {
    if (!std::ranges::all_of(runs(grid, (depth / 2 + k) % depth), &Range::empty)) return true;
  }
  return false;
}

std::vector<Range> FieldOfView::runs(const Grid& grid, Index z) const {
  const Vec3 step = in_frame(grid.voxel.x * grid.axes[0]);
  const Vec3 next_row = in_frame(grid.voxel.y * grid.axes[1]);
  const Vec3 corner = in_frame(grid.origin() + double(z) * grid.voxel.z * grid.axes[2] - center_);
  // Multiplying heights by this factor makes the field about as tall as it is wide.
  const double stretch = 2 * outer_radius_ / (outer_heights_.top - outer_heights_.bottom);
  const Vec3 weighted_step{step.x, step.y, step.z * stretch * stretch};

  const bool slants = std::abs(step.z) * stretch > 0.02 * norm(step);

  std::vector<Range> runs(grid.size[1]);
  Range previous{0, grid.size[0]};
  for (Index y = 0; y < grid.size[1]; ++y) {
    // The run grows both ways from the voxel that is nearest to the field's middle.
    const Vec3 first = corner + double(y) * next_row;
    const double nearest = -dot(first, weighted_step) / dot(step, weighted_step);
    Index seed = std::lround(std::fmin(std::fmax(nearest, 0), double(grid.size[0] - 1)));
    const auto inside = [&](Index x) { return contains_in_frame(first + double(x) * step); };
    if (!inside(seed)) {
      // A row that slants to the axis may still cut the field's rim.
      if (!slants) continue;
      seed = 0;
      while (seed < grid.size[0] && !inside(seed)) ++seed;
      if (seed == grid.size[0]) continue;
    }
    const Index left = field::last_satisfying([&](Index n) { return inside(seed - n); }, seed + 1,
                                              seed - previous.begin);
    const Index right = field::last_satisfying([&](Index n) { return inside(seed + n); },
                                               grid.size[0] - seed, previous.end - 1 - seed);
    runs[y] = previous = {seed - left, seed + right + 1};
  }
  return runs;
}

}  // namespace conebeam
