#pragma once

// Matches the shadows in a view with the balls that cast them.

#include <algorithm>
#include <span>
#include <vector>

#include "calibrate/balls/shadows.hpp"
#include "conebeam/ball_phantom.hpp"

namespace conebeam::balls {

struct Match {
  Index ball = 0;
  Pixel center;      ///< The centre of the ball's shadow.
  double error = 0;  ///< The standard error of that centre, in pixels.
  double radius = 0;

  /// The match's weight in a fit that leaves it a residual of `miss` pixels. A typical shadow has
  /// the residual `noise` and the standard error `typical_error`. A shadow with a larger standard
  /// error counts for less, and so does an outlier.
  [[nodiscard]] double weight(double miss, double noise, double typical_error) const {
    const double excess = std::max(error * error - typical_error * typical_error, 0.0);
    const double variance = noise * noise + 0.5 * excess;
    return robust_weight(miss, 4 * std::sqrt(variance)) / variance;
  }
};

struct ViewMatches {
  std::vector<Match> matches;
  /// The balls whose shadows should be found, because they are on the detector and overlap no
  /// other.
  std::vector<Index> expected;
  std::vector<Pixel> unmatched;  ///< The shadows that no ball accounts for.
  Pixel shift = Pixel::Zero();  ///< How far the shadows as a whole lie from their predicted places.
};

/// How far shadows may lie from their predicted places, in pixels.
struct Tolerance {
  double shift = 0;   ///< The limit on a shift of all shadows together, as from a wobble.
  double single = 0;  ///< The limit for each shadow, after that shift is removed.
};

/// The widest tolerance under which neighbouring shadows are seldom confused.
Tolerance tolerance_for(const Shadows& shadows, Detector detector);

/// Finds the shift on which most shadows agree, near `likely_shift`, and then pairs each ball with
/// the shadow that is nearest to it, if it is also the ball that is nearest to that shadow.
ViewMatches match_view(const View& view, Detector detector, std::span<const Ball> balls,
                       std::span<const Shadow> shadows, Tolerance tolerance,
                       const Pixel& likely_shift = Pixel::Zero());

/// How well a geometry explains the shadows.
struct FitQuality {
  Index matches = 0;
  double error = 0;  ///< The median distance from a shadow to its ball's projection, in pixels.

  /// Whether this fit is better than the other by more than chance explains.
  [[nodiscard]] bool clearly_beats(const FitQuality& other) const {
    const auto count = double(matches);
    const auto other_count = double(other.matches);
    // Shadows are seldom found to better than this, so smaller errors prove nothing.
    constexpr double floor = 0.015;
    const double ratio = (error + floor) / (other.error + floor);
    return (count > 0.8 * other_count && ratio < 0.7) ||
           (count > 1.3 * other_count && ratio < 1.4) || count > 2 * other_count;
  }
};

/// The median of the distances from each point to the one that is nearest to it, or infinity.
double median_spacing(std::span<const Vec3> points);

std::vector<Vec3> centers_of(std::span<const Ball> balls);

}  // namespace conebeam::balls
