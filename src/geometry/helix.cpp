#include "geometry/helix.hpp"

#include <algorithm>
#include <numeric>

#include "conebeam/error.hpp"
#include "geometry/angles.hpp"

namespace conebeam {
namespace {

/// The point that traces the helix: the source or, for a parallel beam, the detector's middle.
Vec3 helix_point_of(const View& view, Detector detector) {
  return view.parallel ? view.pixel(detector.middle_column(), detector.middle_row()) : view.source;
}

std::vector<double> heights_along(const Geometry& geometry, Vec3 axis) {
  std::vector<double> heights(geometry.views().size());
  std::ranges::transform(geometry.views(), heights.begin(), [&](const View& view) {
    return dot(axis, helix_point_of(view, geometry.detector()));
  });
  return heights;
}

/// The direction of a helix's axis. The sources do not lie in a plane, but the tips of the
/// detectors' unit normals do, and the axis is that plane's normal.
Vec3 helix_axis_of(const Geometry& geometry) {
  std::vector<Vec3> tips(geometry.views().size());
  std::ranges::transform(geometry.views(), tips.begin(), [](const View& view) {
    return view.parallel ? unit(view.source) : view.normal();
  });
  const Vec3 axis = plane_normal(std::move(tips));
  // An axis that is almost a world axis is snapped to it, since back-projection is then quickest.
  const Vec3 nearest = axes_around(axis)[2];
  return norm(axis - nearest) < 1e-3 ? nearest : axis;
}

/// The length of the axis that the first view sees.
double height_seen(const Geometry& geometry, const RotationAxis& axis) {
  const View& view = geometry.views().front();
  const double shrink = view.parallel ? 1
                                      : RotatingFrame(view, axis).radius /
                                            dot(view.first_pixel - view.source, view.normal());
  const auto [columns, rows] = geometry.detector();
  return shrink * std::max(double(columns) * std::abs(dot(view.column_step, axis.direction)),
                           double(rows) * std::abs(dot(view.row_step, axis.direction)));
}

/// Whether the views stay so close to a plane that FDK can treat the orbit as a circle.
bool is_flat(const Geometry& geometry, const RotationAxis& axis) {
  const Vec3 normal = geometry.parallel() ? axis.direction : fit_axis(geometry).direction;
  const auto [low, high] = std::ranges::minmax(heights_along(geometry, normal));
  // Parallel views that rise and fall give exact values in the slices that all of them see.
  if (geometry.parallel()) return high - low <= 0.5 * height_seen(geometry, axis);

  // If the object nods, the source rises and falls in its frame, but keeps facing the same point.
  std::vector<double> faced(geometry.views().size());
  std::ranges::transform(geometry.views(), faced.begin(), [&](const View& view) {
    return dot(normal, view.source + RotatingFrame(view, axis).radius * view.normal());
  });
  const auto [lowest, highest] = std::ranges::minmax(faced);
  return std::min(high - low, highest - lowest) <= 0.1 * height_seen(geometry, axis);
}

/// Fits height = first + feed · turn by least squares. The views' turns must be set.
void fit_travel(const Geometry& geometry, Helix& helix) {
  const Vec3 axis = helix.axis.direction;
  const std::vector<double> heights = heights_along(geometry, axis);
  const auto count = double(heights.size());
  const double mean_turn = std::reduce(helix.turns.begin(), helix.turns.end()) / count;
  double spread = 0;
  double moment = 0;
  for (std::size_t k = 0; k < heights.size(); ++k) {
    spread += std::pow(helix.turns[k] - mean_turn, 2);
    moment += (helix.turns[k] - mean_turn) * heights[k];
  }
  const double feed = moment / spread;
  const double first = std::reduce(heights.begin(), heights.end()) / count - feed * mean_turn;
  for (std::size_t k = 0; k < heights.size(); ++k) {
    helix.wobble = std::max(helix.wobble, std::abs(heights[k] - first - feed * helix.turns[k]));
  }
  helix.axis.center = helix.axis.across(helix.axis.center) + first * axis;
  helix.travel = feed > 0 ? axis : -axis;
  helix.feed = std::abs(feed);
}

}  // namespace

Helix::Frame Helix::frame(const Geometry& geometry, Index view) const {
  const RotatingFrame rotating(geometry.views()[view], axis);
  return {axis.center + feed * turns[view] * travel, -rotating.outward, sense * rotating.tangent};
}

std::optional<Helix> fit_helix(const Geometry& geometry) try {
  const Vec3 direction = helix_axis_of(geometry);
  const auto [low, high] = std::ranges::minmax(heights_along(geometry, direction));
  if (high - low < 1e-6) return {};
  Helix helix{.axis = {direction, fit_axis(unwound(geometry, direction)).center}};
  if (is_flat(geometry, helix.axis)) return {};

  std::vector<double> angles;
  angles.reserve(geometry.views().size());
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, helix.axis);
    angles.push_back(frame.angle());
    helix.radius += frame.radius / double(geometry.view_count());
  }
  helix.turns = unwrapped(angles);
  helix.sense = helix.turns.back() > helix.turns.front() ? 1 : -1;
  double reached = 0;
  for (double& turn : helix.turns) {
    turn = helix.sense * (turn - angles.front()) / 360;
    // A flying focal spot may step back, so a step back of up to one degree is allowed.
    if (turn < reached - 1.0 / 360) return {};
    turn = reached = std::max(turn, reached);
  }
  fit_travel(geometry, helix);
  if (!(helix.wobble < 0.25 * helix.feed * helix.turns.back())) return {};
  return helix;
} catch (const InputError&) {
  return {};  // The detectors do not turn about an axis.
}

Geometry unwound(const Geometry& geometry, Vec3 axis) {
  const std::vector<double> heights = heights_along(geometry, axis);
  const auto [low, high] = std::ranges::minmax(heights);
  std::vector<View> views = geometry.views();
  for (std::size_t k = 0; k < views.size(); ++k) {
    const Vec3 shift = (std::midpoint(low, high) - heights[k]) * axis;
    views[k].first_pixel = views[k].first_pixel + shift;
    if (!views[k].parallel) views[k].source = views[k].source + shift;
  }
  return {geometry.detector(), std::move(views)};
}

Orbit unwound_orbit(const Geometry& geometry) {
  Orbit orbit = analyse_orbit(geometry);
  if (!orbit.refusal) return orbit;
  const Vec3 axis = helix_axis_of(geometry);
  const auto [low, high] = std::ranges::minmax(heights_along(geometry, axis));
  orbit = analyse_orbit(unwound(geometry, axis));
  orbit.field_height += high - low;
  return orbit;
}

}  // namespace conebeam
