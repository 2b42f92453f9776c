#pragma once

// The two kinds of ball calibration. Each takes the results of triangulate() for the nominal sense
// of rotation and for the opposite one, and keeps the nominal sense unless the opposite fits
// clearly better.

#include <array>

#include "calibrate/balls/bundle.hpp"

namespace conebeam::balls {

using BundlesBySense = std::array<Bundle, 2>;

/// An error in pixels gets a warning above the first of these limits, and a doubt above the second.
inline constexpr double notable_error = 0.35;
inline constexpr double doubtful_error = 0.75;

inline Severity severity_of(double error) {
  return error > doubtful_error ? Severity::doubt : Severity::warning;
}

BallCalibration fit_circle(const BundlesBySense& senses, const BallOptions& options);

BallCalibration fit_each_view(const Scan& scan, const BundlesBySense& senses,
                              const Shadows& shadows, const BallOptions& options);

/// Throws InputError unless the balls are numerous enough, and far enough from coplanar, to
/// determine a view's pose. `which` describes them in the message, as in "balls that are listed".
void require_non_coplanar(std::span<const Vec3> centers, const std::string& which);

/// Builds the result and computes its reprojection errors. It adds a doubt if the geometry explains
/// fewer than half of the shadows, and a note if the sense of rotation is `reversed`.
BallCalibration make_ball_calibration(Geometry geometry, std::vector<Ball> balls,
                                      const std::vector<ViewMatches>& views, bool reversed);

}  // namespace conebeam::balls
