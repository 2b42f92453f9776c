#pragma once

// The bundle adjustment of a circular orbit: its parameters and the balls' positions, together.

#include <vector>

#include "calibrate/balls/matching.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::balls {

/// The orbit's parameters are the first six of a PoseChange, which move the detector alike in every
/// view, followed by `stretch`. That one scales all the angles, and its value is how far the
/// scaling turns the last view.
inline constexpr int stretch = source_x;
inline constexpr int orbit_size = stretch + 1;

/// A nominal geometry, and the changes to it. The source's circle stays as it is: moving it or
/// changing its size would do the same as moving or scaling the balls.
class OrbitModel {
 public:
  /// If `reversed` is true, the views turn away from the first one in the opposite sense.
  OrbitModel(const Geometry& nominal, bool reversed);

  [[nodiscard]] View view(Index index, const Eigen::VectorXd& with) const;
  [[nodiscard]] View view(Index index) const { return view(index, parameters); }
  [[nodiscard]] Geometry geometry() const;
  [[nodiscard]] Detector detector() const { return nominal_->detector(); }
  [[nodiscard]] const Orbit& nominal_orbit() const { return orbit_; }

  /// The nominal angle in degrees from the first view to each, not wrapped to one turn.
  [[nodiscard]] const std::vector<double>& turns() const { return turns_; }

  /// The mean angle from one view to the next, in degrees.
  [[nodiscard]] double step(const Eigen::VectorXd& with) const;

  /// The value of each parameter that makes one natural unit: a pixel for a shift, the whole
  /// distance from the source to the detector, a degree for an angle, and the whole angular step.
  [[nodiscard]] Eigen::VectorXd units() const;

  Eigen::VectorXd parameters = Eigen::VectorXd::Zero(orbit_size);

 private:
  [[nodiscard]] double turn(Index index, const Eigen::VectorXd& with) const;

  const Geometry* nominal_;
  Orbit orbit_;
  std::vector<double> turns_;
  double span_ = 0;
  double sense_;
};

struct Bundle {
  OrbitModel orbit;
  std::vector<Ball> balls;
  std::vector<ViewMatches> views;  ///< One entry for every view. Views not in use have no matches.

  [[nodiscard]] FitQuality quality() const;
};

/// Minimises the distances from the shadows to the balls' projections by robust Gauss-Newton steps
/// (Triggs and others, 2000). Each parameter is drawn towards zero by a Gaussian prior of the given
/// width, and the shadows' error is taken to be at least `least_error` pixels.
///
/// Returns the parameters' standard errors.
Eigen::VectorXd adjust(Bundle& bundle, const Eigen::VectorXd& prior_widths, double least_error,
                       int steps);

}  // namespace conebeam::balls
