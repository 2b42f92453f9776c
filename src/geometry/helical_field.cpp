#include "geometry/helical_field.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace conebeam {
namespace {

/// The number of directions at which the lines through a point are tested.
constexpr int tested_directions = 96;

/// Finds by bisection the greatest x up to `most` for which `holds` is true. It must be true from 0
/// up to that x, and false beyond.
double greatest_satisfying(const auto& holds, double most) {
  if (holds(most)) return most;
  double least = 0;
  for (int k = 0; k < 24; ++k) {
    const double middle = std::midpoint(least, most);
    (holds(middle) ? least : most) = middle;
  }
  return least;
}

/// A flying focal spot cycles through two or four positions, and only views from the same position
/// can be compared. This returns the least step, 1 or 2, for which the views that far before and
/// after any view share a position.
Index focal_spot_step(const Geometry& geometry, const Helix& helix) {
  const auto jitter = [&](Index step) {
    const auto stray = [&](Index view) {
      const Vec3 source = geometry.views()[view].source;
      return Vec3{RotatingFrame(geometry.views()[view], helix.axis).radius,
                  helix.height(source) - helix.feed * helix.turns[view], 0};
    };
    double sum = 0;
    for (Index view = 2 * step; view < geometry.view_count(); ++view) {
      sum += norm(stray(view) - stray(view - 2 * step));
    }
    return sum / double(geometry.view_count());
  };
  return geometry.view_count() > 16 && jitter(1) > 4 * jitter(2) + 1e-4 ? 2 : 1;
}

}  // namespace

HelicalField::HelicalField(const Geometry& geometry, Helix fitted, const Orbit& orbit)
    : helix(std::move(fitted)),
      curved(geometry.curved()),
      opposite(orbit.coverage != Coverage::offset),
      first_inward_(helix.frame(geometry, 0).inward),
      first_forward_(helix.frame(geometry, 0).forward) {
  if (opposite && !geometry.parallel()) stride = 2 * focal_spot_step(geometry, helix);

  const auto width = double(geometry.detector().columns);
  const auto height = double(geometry.detector().rows);
  const double reach = std::min(std::ranges::max(orbit.reach), 0.9 * helix.radius);
  for (Index k = 0; k < geometry.view_count(); ++k) {
    const View& view = geometry.views()[k];
    const Helix::Frame frame = helix.frame(geometry, k);
    // A source that strays along the axis shifts the slopes of near points the most.
    const auto slope = [&](double column, double row, double distance) {
      if (view.parallel) return dot(view.pixel(column, row) - frame.level, helix.travel);
      const Vec3 ray = view.ray(column, row);
      const double length = curved ? norm(helix.axis.across(ray)) : dot(ray, frame.inward);
      return dot(ray, helix.travel) / length +
             dot(view.source - frame.level, helix.travel) / distance;
    };
    for (const double across : {0.0, 0.5 * (width - 1), width - 1}) {
      for (const double distance : {helix.radius - reach, helix.radius + reach}) {
        const auto [bottom, top] =
            std::minmax({slope(across, -0.5, distance), slope(across, height - 0.5, distance)});
        low = std::max(low, bottom);
        high = std::min(high, top);
      }
    }
  }
}

HelicalField::Chord HelicalField::chord(double inward, double forward) const {
  if (helix.radius == 0) return {1, 0.5, 1};
  const double depth = helix.radius + inward;
  const double length = std::hypot(depth, forward);
  const double cosine = depth / length;
  const double rest = 2 * helix.radius * cosine - length;
  const double later = 0.5 - std::atan2(forward, depth) / std::numbers::pi;
  return curved ? Chord{length, later, rest} : Chord{depth, later, rest * cosine};
}

/// Whether every line through a point at `radius` is measured, at any height. Once per turn, each
/// end of a line sees an interval of heights. Either one interval is longer than the feed, or the
/// two intervals must overlap at both of their ends.
bool HelicalField::covers(double radius, double feed) const {
  const double middle = std::midpoint(low, high);
  const double half = 0.5 * (high - low);
  for (int k = 0; k < tested_directions; ++k) {
    const double angle = radians(360.0 * k / tested_directions);
    const auto [distance, later, other] = chord(radius * std::cos(angle), radius * std::sin(angle));
    if (2 * half * (opposite ? std::max(distance, other) : distance) > feed) continue;
    const double apart = std::abs(std::remainder(later * feed + middle * (other - distance), feed));
    if (!opposite || half * (distance + other) <= feed - apart) return false;
  }
  return true;
}

double HelicalField::greatest_feed(double radius) const {
  return greatest_satisfying([&](double feed) { return covers(radius, feed); },
                             2 * (high - low) * (helix.radius == 0 ? 1 : helix.radius));
}

double HelicalField::radius_within(double widest) const {
  return greatest_satisfying([&](double radius) { return covers(radius, helix.feed); }, widest);
}

FieldOfView::Heights HelicalField::heights_at(Vec3 point) const {
  const Vec3 offset = point - helix.axis.center;
  const double inward = dot(offset, first_inward_);
  const double forward = dot(offset, first_forward_);
  // Where only the very edge of the detector or of the scan sees a point, its weights change too
  // quickly from view to view.
  const double edge = 0.02 * (high - low);
  const double first = helix.turns[stride] + 0.005;
  const double last = helix.turns.rbegin()[stride] - 0.005;

  FieldOfView::Heights inside{-HUGE_VAL, HUGE_VAL};
  for (int k = 0; k < tested_directions; ++k) {
    const double turn = first + (k - 0.001) / tested_directions;
    const double cosine = std::cos(radians(360 * turn));
    const double sine = std::sin(radians(360 * turn));
    const Chord line = chord(inward * cosine - forward * sine, forward * cosine + inward * sine);
    FieldOfView::Heights seen{HUGE_VAL, -HUGE_VAL};
    const auto add = [&](double at, double distance) {
      const double earliest = at + std::ceil(first - at);
      const double latest = at + std::floor(last - at);
      if (earliest > latest) return;
      seen.bottom = std::min(seen.bottom, helix.feed * earliest + distance * (low + edge));
      seen.top = std::max(seen.top, helix.feed * latest + distance * (high - edge));
    };
    add(turn, line.distance);
    if (opposite) add(turn + line.later, line.other_distance);
    inside = {std::max(inside.bottom, seen.bottom), std::min(inside.top, seen.top)};
  }
  // The worst line may lie between two that were tested, so both ends are drawn in a little.
  const double own = helix.height(point);
  const double slack = helix.feed / tested_directions;
  inside = {inside.bottom + slack - own, inside.top - slack - own};
  if (dot(helix.travel, helix.axis.direction) > 0) return inside;
  return {-inside.top, -inside.bottom};
}

}  // namespace conebeam
