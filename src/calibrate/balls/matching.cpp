#include "calibrate/balls/matching.hpp"

#include <algorithm>
#include <limits>

#include "calibrate/balls/pixel_index.hpp"
#include "calibrate/sampling.hpp"

namespace conebeam::balls {
namespace {

struct Prediction {
  Pixel center;
  double radius = 0;
};

/// Estimates the shift that all shadows share. Every pair of a ball and a nearby shadow votes for
/// its own offset.
Pixel common_shift(std::span<const Prediction> predictions, std::span<const Shadow> shadows,
                   const PixelIndex& shadow_index, Tolerance tolerance, const Pixel& likely) {
  std::vector<Pixel> offsets;
  for (const Prediction& prediction : predictions) {
    shadow_index.for_near(prediction.center + likely, tolerance.shift, [&](Index i, double) {
      offsets.emplace_back(shadows[i].center - prediction.center);
    });
  }
  const PixelIndex offset_index(offsets);
  Pixel best = likely;
  double most_votes = 0;
  // With many balls, many offsets lie near the right one, and it is enough to try some.
  for (const Index tried : spread_indices(std::ssize(offsets), 64)) {
    const Pixel& offset = offsets[tried];
    double votes = 0;
    Pixel sum = Pixel::Zero();
    offset_index.for_near(offset, tolerance.single, [&](Index other, double squared) {
      const double vote = 1 - squared / (tolerance.single * tolerance.single);
      votes += vote;
      sum += vote * offsets[other];
    });
    // Evenly spaced balls fit almost as well if each is matched with its neighbour's shadow, so the
    // smaller shift is favoured.
    const double favoured = votes * robust_weight((offset - likely).norm(), 1.5 * tolerance.shift);
    if (favoured <= most_votes) continue;
    most_votes = favoured;
    best = sum / votes;
  }
  return best;
}

}  // namespace

double median_spacing(std::span<const Vec3> points) {
  std::vector<double> nearest(std::max<std::size_t>(points.size(), 1),
                              std::numeric_limits<double>::infinity());
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t j = 0; j < points.size(); ++j) {
      if (j != i) nearest[i] = std::min(nearest[i], norm(points[i] - points[j]));
    }
  }
  return calibration::quantile(nearest, 0.5);
}

std::vector<Vec3> centers_of(std::span<const Ball> balls) {
  std::vector<Vec3> centers(balls.size());
  std::ranges::transform(balls, centers.begin(), &Ball::center);
  return centers;
}

Tolerance tolerance_for(const Shadows& shadows, Detector detector) {
  std::vector<double> spacings;
  for (const Index view : spread_indices(std::ssize(shadows), 32)) {
    std::vector<Vec3> centers;
    for (const Shadow& s : shadows[view]) centers.push_back({s.center.x(), s.center.y(), 0});
    spacings.push_back(median_spacing(centers));
  }
  const double widest = 5 + 0.02 * half_diagonal(detector);
  return {.shift = 2 * widest,
          .single = std::clamp(0.4 * calibration::quantile(spacings, 0.5), 2.0, widest)};
}

ViewMatches match_view(const View& view, Detector detector, std::span<const Ball> balls,
                       std::span<const Shadow> shadows, Tolerance tolerance,
                       const Pixel& likely_shift) {
  const ProjectionMatrix matrix = view.matrix();
  std::vector<Prediction> predictions;
  double largest = 0;
  for (const Ball& ball : balls) {
    predictions.push_back(
        {project(matrix, ball.center), 0.5 * ball.diameter / pixel_width_at(view, ball.center)});
    largest = std::max(largest, predictions.back().radius);
  }
  const PixelIndex shadow_index(shadows, &Shadow::center);
  ViewMatches result{.shift =
                         common_shift(predictions, shadows, shadow_index, tolerance, likely_shift)};
  for (Prediction& prediction : predictions) prediction.center += result.shift;
  const PixelIndex ball_index(predictions, &Prediction::center);

  for (Index i = 0; i < std::ssize(balls); ++i) {
    const Prediction& ball = predictions[i];
    bool is_clear = is_inside(ball.center, detector, ball.radius);
    ball_index.for_near(ball.center, ball.radius + largest, [&](Index other, double squared) {
      const double touching = ball.radius + predictions[other].radius;
      if (other != i && std::sqrt(squared) < 0.85 * touching) is_clear = false;
    });
    if (!is_clear) continue;
    result.expected.push_back(i);
    const Index nearest = shadow_index.nearest(ball.center, tolerance.single).item;
    if (nearest < 0) continue;
    const Shadow& shadow = shadows[nearest];
    if (ball_index.nearest(shadow.center, tolerance.single).item != i) continue;
    result.matches.push_back({i, shadow.center, shadow.error, shadow.radius});
  }
  for (const Shadow& shadow : shadows) {
    if (ball_index.nearest(shadow.center, tolerance.single).item < 0) {
      result.unmatched.push_back(shadow.center);
    }
  }
  return result;
}

}  // namespace conebeam::balls
