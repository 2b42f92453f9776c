#include "calibrate/balls/shadow_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>

#include "calibrate/balls/profile.hpp"

namespace conebeam::balls {
namespace {

struct PatchSample {
  Pixel place;
  double value = 0;
};

/// The pixels around a shadow, and the form of the background under them.
///
/// A ball often lies on the edge of the phantom's body, which would bias its centre. Such an edge
/// is nearly straight across the patch. So the background is a slope along the edge, plus a
/// piecewise linear profile across it with a knot at about every pixel. Without an edge, the
/// background is a plane.
struct Patch {
  Patch(const Image& image, const FacingPlane& plane, const Shadow& shadow,
        std::span<const Shadow> others)
      : radius(shadow.reach()) {
    std::vector<Pixel> slopes;
    plane.for_pixels(image.size, radius, [&](Index column, Index row, const Pixel& place) {
      const Pixel pixel{double(column), double(row)};
      const auto covers = [&](const Shadow& other) {
        return (pixel - other.center).norm() < std::min(1.2 * other.radius + 2, place.norm());
      };
      if (std::ranges::any_of(others, covers)) return;
      samples.push_back({place, image.at(column, row)});
      if (place.norm() < 1.1 * shadow.radius + 2 || !is_inside(pixel, image.size, 1)) return;
      slopes.emplace_back(image.at(column + 1, row) - image.at(column - 1, row),
                          image.at(column, row + 1) - image.at(column, row - 1));
    });
    if (const auto normal = edge_normal(slopes)) {
      const Pixel beside = shadow.center + *normal;
      across = plane.place_of(beside.x(), beside.y()).normalized();
      intervals = std::min(int(2 * radius), 36);
    }
  }

  /// The main direction of the slopes' structure tensor. Returns nothing unless the slopes vary
  /// clearly less at right angles to that direction.
  static std::optional<Pixel> edge_normal(const std::vector<Pixel>& slopes) {
    Pixel mean = Pixel::Zero();
    for (const Pixel& slope : slopes) mean += slope / double(slopes.size());
    Eigen::Matrix2d tensor = Eigen::Matrix2d::Zero();
    for (const Pixel& slope : slopes) tensor += (slope - mean) * (slope - mean).transpose();
    const Pixel doubled(tensor(0, 0) - tensor(1, 1), 2 * tensor(0, 1));
    if (!(doubled.norm() > 0.25 * tensor.trace())) return {};
    const double angle = std::atan2(doubled.y(), doubled.x()) / 2;
    return Pixel(std::cos(angle), std::sin(angle));
  }

  double radius;
  std::vector<PatchSample> samples;
  Pixel across{1, 0};
  int intervals = 1;
};

/// The normal equations of one Gauss-Newton step. Their unknowns are the changes to the shadow's
/// terms, and then the background itself: its slope along the edge, and its value at each knot.
struct PatchEquations {
  PatchEquations(const Patch& patch, const Shadow& shadow, const Pixel& center)
      : right(Eigen::VectorXd::Zero(shadow_terms + 2 + patch.intervals)),
        normal(Eigen::MatrixXd::Zero(right.size(), right.size())) {
    constexpr int terms = shadow_terms + 3;
    for (const auto& [place, value] : patch.samples) {
      const ProfilePoint point = profile_at(shadow, place - center);
      const double position = (place.dot(patch.across) / patch.radius + 1) / 2 * patch.intervals;
      const int knot = std::min(int(position), patch.intervals - 1);
      std::array<double, terms> row{};
      std::ranges::copy(point.gradient, row.begin());
      row[shadow_terms] = place.y() * patch.across.x() - place.x() * patch.across.y();
      row[shadow_terms + 1] = knot + 1 - position;
      row[shadow_terms + 2] = position - knot;
      const auto unknown = [&](int i) { return i > shadow_terms ? i + knot : i; };
      const double residual = value - point.value;
      for (int j = point.gradient.back() == 0 ? shadow_terms : 0; j < terms; ++j) {
        for (int i = j; i < terms; ++i) normal(unknown(i), unknown(j)) += row[i] * row[j];
        right[unknown(j)] += row[j] * residual;
      }
      squares += residual * residual;
    }
    // The radius, the softness and the quadratic term are nearly degenerate, so they are damped.
    for (const int term : {2, 3, 5}) normal(term, term) *= 1.002;
    normal.diagonal().array() += 1e-9;
  }

  Eigen::VectorXd right;
  Eigen::MatrixXd normal;  ///< Only its lower triangle is filled.
  double squares = 0;
};

}  // namespace

std::optional<Shadow> fit_shadow(const Image& image, const View& view, Shadow guess,
                                 std::span<const Shadow> others) {
  const FacingPlane plane(view, guess.center);
  const Patch patch(image, plane, guess, others);
  const double freedom = double(patch.samples.size()) - shadow_terms - 2 - patch.intervals;
  if (freedom < 10) return {};
  Shadow shadow = guess;
  Pixel center = Pixel::Zero();
  constexpr int most_steps = 12;
  for (int iteration = 1;; ++iteration) {
    PatchEquations equations(patch, shadow, center);
    Eigen::LDLT<Eigen::MatrixXd> solver(equations.normal);
    Eigen::VectorXd step = solver.solve(equations.right);
    // A softness that is at one of its limits, and would pass it, is held there.
    const auto allowed = [&](double softness) {
      return std::clamp(softness, 0.15, 0.6 + 0.02 * guess.radius);
    };
    if (allowed(shadow.softness + step[3]) == shadow.softness) {
      equations.normal(3, 3) += 1e12;
      step = solver.compute(equations.normal).solve(equations.right);
    }
    const bool had_height = shadow.height() > 0;
    const double move = std::max(step.head<2>().norm(), 0.04 * std::abs(step[2]));
    const double share = std::min({1.0, 0.3 * shadow.radius / step.head<3>().norm(),
                                   0.5 * shadow.softness / std::abs(step[3])});
    center += share * step.head<2>();
    shadow.radius += share * step[2];
    shadow.softness = allowed(shadow.softness + share * step[3]);
    shadow.linear += share * step[4];
    shadow.quadratic += share * step[5];
    if (!(shadow.height() > 0 && shadow.radius > 0.7 && center.norm() < guess.radius + 1))
      return {};
    // A shadow that has outgrown its patch must be fitted again in any case.
    const bool done = (had_height && move < 2e-3) || shadow.radius > 1.5 * guess.radius;
    if (!done && iteration < most_steps) continue;

    shadow.center = plane.pixel_of(center);
    shadow.misfit =
        std::sqrt(std::max(equations.squares - step.dot(equations.right), 0.0) / freedom);
    double variance = 0;
    for (const int axis : {0, 1}) {
      const Eigen::VectorXd along = Eigen::VectorXd::Unit(step.size(), axis);
      variance += along.dot(solver.solve(along)) / 2;
    }
    shadow.error = center_error(shadow.misfit, variance);
    return shadow;
  }
}

void add_shadow(Image& image, const View& view, const Shadow& shadow, double factor) {
  FacingPlane(view, shadow.center)
      .for_pixels(image.size, shadow.reach(), [&](Index column, Index row, const Pixel& place) {
        image.pixels[row * image.size.columns + column] +=
            float(factor * profile_at(shadow, place).value);
      });
}

}  // namespace conebeam::balls
