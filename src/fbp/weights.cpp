#include "fbp/weights.hpp"

#include <algorithm>

#include "geometry/angles.hpp"

namespace conebeam {
namespace {

using std::numbers::pi;

/// Parker's weight for the ray at fan angle γ of the view β into an arc of π + 2δ. The same ray is
/// measured again at (β + π − 2γ, −γ), and the two weights sum to 1.
double parker(double beta, double gamma, double delta) {
  const auto rise = [](double part, double whole) {
    const double sine = std::sin(pi / 2 * part / whole);
    return sine * sine;
  };
  if (beta < 2 * (delta + gamma)) return rise(beta, 2 * (delta + gamma));
  if (beta <= pi + 2 * gamma) return 1;
  return rise(pi + 2 * delta - beta, 2 * (delta - gamma));
}

/// Rises from 0 to 1 across the strip that a displaced detector sees twice, where x is within ±1.
double crossfade(double x) { return 0.5 + 0.5 * std::sin(pi / 2 * std::clamp(x, -1.0, 1.0)); }

/// The form that agrees with a linear function of (column, row).
template <class Function>
PixelForm form_of(const Function& f) {
  return {float(f(1, 0) - f(0, 0)), float(f(0, 1) - f(0, 0)), float(f(0, 0))};
}

}  // namespace

FdkWeights::FdkWeights(const Geometry& geometry, const Orbit& orbit, double depth_unit)
    : detector_(geometry.detector()),
      views_(geometry.views()),
      orbit_(orbit),
      axis_{orbit.axis, orbit.center},
      depth_unit_(depth_unit) {
  // Opposite parallel views measure the same rays, so they share out half a turn between them.
  const bool folded = geometry.parallel() && orbit.coverage != Coverage::offset;
  const bool open = orbit.coverage == Coverage::limited ||
                    (orbit.coverage == Coverage::partial && !geometry.parallel());
  shares_ = angular_shares(orbit.angles, folded ? 180 : 360, open);

  // On a tilted detector, the corners lie outside the middle row's fan.
  const auto last_column = double(detector_.columns - 1);
  double overshoot = 0;
  for (Index view = 0; view < std::ssize(views_); ++view) {
    const RayWeights weights = coefficients(view);
    for (const double column : {0.0, last_column}) {
      for (const double row : {0.0, double(detector_.rows - 1)}) {
        const double place = at_pixel(weights.fan_numerator, column, row) /
                             at_pixel(weights.fan_denominator, column, row);
        overshoot = std::max({overshoot, -place, place - last_column});
      }
    }
  }
  margin_ = 1 + Index(std::min(overshoot, double(max_image_side)));
}

RayWeights FdkWeights::coefficients(Index view) const {
  const View& pose = views_[view];
  const double middle = detector_.middle_row();
  const auto margin = double(margin_);
  if (pose.parallel) {
    const Vec3 tangent = RotatingFrame(pose, axis_).tangent;
    const double shear = dot(tangent, pose.row_step) / dot(tangent, pose.column_step);
    return {.fan_numerator = {1, float(shear), float(margin - shear * middle)},
            .fan_denominator = {0, 0, 1},
            .ray_x = {0, 0, 1}};
  }
  // A pixel's place is that of the middle row's pixel whose ray, seen along the axis, is the same:
  // turn(ray, first + place · step) = 0.
  const auto turn = [&](Vec3 a, Vec3 b) { return dot(axis_.direction, cross(a, b)); };
  const Vec3 first = pose.ray(-margin, middle);
  const double scale = turn(first, pose.column_step);
  const double distance = dot(first, pose.normal());
  const auto ray = [&](int axis) {
    return form_of([&](double u, double v) { return pose.ray(u, v)[axis] / distance; });
  };
  return {
      form_of([&](double u, double v) { return turn(first, pose.ray(u, v)) / scale; }),
      form_of([&](double u, double v) { return turn(pose.ray(u, v), pose.column_step) / scale; }),
      ray(0), ray(1), ray(2)};
}

double FdkWeights::redundancy(Index view, const RotatingFrame& frame, double column) const {
  const double row = detector_.middle_row();
  if (orbit_.coverage == Coverage::offset) {
    const double long_side = orbit_.reach[1] > orbit_.reach[0] ? 1 : -1;
    return crossfade(long_side * frame.miss_distance(column, row) / orbit_.overlap);
  }
  if (views_[view].parallel || orbit_.coverage == Coverage::limited) return 1;
  if (orbit_.coverage == Coverage::full) return 0.5;
  // Wrapping about the middle of the gap keeps rounding from moving a view to the other end.
  const double half_gap = 0.5 * (360 - orbit_.span);
  const double beta = wrap(orbit_.angles[view] - orbit_.start + half_gap) - half_gap;
  return parker(radians(std::clamp(beta, 0.0, orbit_.span)), frame.fan_angle(column, row),
                radians(orbit_.span - 180) / 2);
}

void FdkWeights::fill_table(Index view, std::span<float> table) const {
  const View& pose = views_[view];
  const RotatingFrame frame(pose, axis_);
  const Vec3 beam = unit(pose.ray(0, 0));
  const double lengths =
      pose.parallel ? norm(axis_.across(beam)) / norm(cross(pose.column_step, beam))
                    : frame.radius * dot(pose.ray(0, 0), pose.normal()) / norm(pose.column_step);
  const double scale = radians(shares_[view]) * lengths / (depth_unit_ * depth_unit_);
  const Vec3 facing = pose.parallel ? -frame.outward : unit(axis_.across(pose.normal()));
  for (Index entry = 0; entry < table_length(); ++entry) {
    const auto column = double(entry - margin_);
    const Vec3 ray = pose.ray(column, detector_.middle_row());
    const double slant = -dot(frame.outward, ray) / dot(facing, ray);
    table[entry] = float(scale * slant * redundancy(view, frame, column));
  }
}

}  // namespace conebeam
