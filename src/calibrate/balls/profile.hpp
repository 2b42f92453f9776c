#pragma once

// The model of one ball's shadow, and the plane in which that shadow is round.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "calibrate/balls/shadow_fit.hpp"

namespace conebeam::balls {

/// The plane that is normal to the ray of some pixel. Its unit of length is about one pixel.
///
/// The rays that graze a ball form a round cone. The detector cuts it in an ellipse, whose centre
/// lies beyond the ray through the ball's centre. This plane cuts it in a circle about that ray.
class FacingPlane {
 public:
  FacingPlane(const View& view, const Pixel& origin)
      : view_(view),
        origin_(origin),
        axis_(unit(view.ray(origin.x(), origin.y()))),
        across_(unit(view.column_step - dot(view.column_step, axis_) * axis_)),
        down_(cross(axis_, across_)),
        focal_length_(norm(view.ray(origin.x(), origin.y())) / norm(view.column_step)) {}

  [[nodiscard]] Pixel place_of(double column, double row) const {
    const Vec3 ray = view_.ray(column, row);
    return Pixel(dot(ray, across_), dot(ray, down_)) * (focal_length_ / dot(ray, axis_));
  }

  [[nodiscard]] Pixel pixel_of(const Pixel& place) const {
    return project(view_.matrix(),
                   view_.source + focal_length_ * axis_ + place.x() * across_ + place.y() * down_);
  }

  /// Calls `visit` with the column, the row and the place of each pixel within some radius.
  template <class Visit>
  void for_pixels(Detector size, double radius, const Visit& visit) const {
    const auto range = [&](double middle, const Pixel& step, Index count) {
      const double half = 1.1 * radius / step.norm();
      return Range{std::max<Index>(0, std::lround(middle - half)),
                   std::min<Index>(count, std::lround(middle + half) + 1)};
    };
    const Range columns = range(origin_.x(), place_of(origin_.x() + 1, origin_.y()), size.columns);
    const Range rows = range(origin_.y(), place_of(origin_.x(), origin_.y() + 1), size.rows);
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = columns.begin; column < columns.end; ++column) {
        const Pixel place = place_of(double(column), double(row));
        if (place.squaredNorm() < radius * radius) visit(column, row, place);
      }
    }
  }

 private:
  View view_;
  Pixel origin_;
  Vec3 axis_, across_, down_;
  double focal_length_;
};

/// A shadow's parameters are the two coordinates of its centre, its radius, its softness, and its
/// linear and quadratic coefficients, in that order.
inline constexpr int shadow_terms = 6;

struct ProfilePoint {
  double value = 0;
  std::array<double, shadow_terms> gradient{};
};

/// The value and gradient of the Shadow model at an offset of length ρ from its centre. With u =
/// (r² − ρ²) / 2r, which near the rim is the depth inside the rim, c² = 2u / r. The rim is rounded
/// by replacing u with w · ln(1 + exp(u / w)), where w is the softness.
inline ProfilePoint profile_at(const Shadow& shadow, const Pixel& offset) {
  const double r = shadow.radius;
  const double depth = (r * r - offset.squaredNorm()) / (2 * r);
  const double z = depth / shadow.softness;
  if (z < -14) return {};
  const double small = std::exp(-std::abs(z));
  const double rounded = std::max(z, 0.0) + std::log1p(small);
  const double slope = (z > 0 ? 1 : small) / (1 + small);
  const double c = std::sqrt(2 * shadow.softness * rounded / r);
  const double by_c = shadow.linear + 2 * shadow.quadratic * c;
  const double by_depth = by_c * slope / (r * c);
  return {(shadow.linear + shadow.quadratic * c) * c,
          {by_depth * offset.x() / r, by_depth * offset.y() / r,
           by_depth * (1 - depth / r) - by_c * c / (2 * r), by_c * (rounded - z * slope) / (r * c),
           c, c * c}};
}

/// The standard error of a centre, from the variance that it would have under white noise of unit
/// variance. A Gaussian blur of width σ leaves one independent sample of the noise in 4πσ² pixels.
inline double center_error(double misfit, double variance) {
  return misfit * fitting_blur * std::sqrt(4 * std::numbers::pi * variance);
}

}  // namespace conebeam::balls
