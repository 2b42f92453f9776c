#pragma once

// Estimates a pose for each view from the shadows of balls whose positions are known.

#include <vector>

#include "calibrate/balls/matching.hpp"

namespace conebeam::balls {

struct ViewPose {
  View guess;
  PoseChange change;           ///< The fitted change from the guess.
  Eigen::MatrixXd covariance;  ///< The covariance of that change.
  ViewMatches seen;
  double effective_parameters = 0;   ///< The effective number of free parameters under the prior.
  std::span<const Match> separated;  ///< Overlapping shadows whose balls are known already.
};

/// Fits every view's pose to its shadows.
///
/// One view determines some changes poorly: moving the source towards the balls looks much like
/// moving the detector away. But a machine wobbles in only a few ways. So the changes are taken to
/// come from one Gaussian, whose mean and covariance are learnt from all views by expectation
/// maximisation (Laird and Ware, 1982). That Gaussian is then each view's prior. A parameter that
/// does not vary gets the accuracy of all views together, and one that does vary stays free.
class PoseFit {
 public:
  /// `size` is how many entries of a PoseChange are free.
  PoseFit(Detector detector, std::vector<Ball> balls, Tolerance tolerance, Index size)
      : detector_(detector), balls_(std::move(balls)), tolerance_(tolerance), size_(size) {}

  /// Adds a view, matches its shadows with the balls, and fits it alone. `shift` is about how far
  /// the shadows lie from where the guess puts them. `separated` holds shadows that are matched
  /// already. Both spans must outlive this object.
  void add(const View& guess, const Pixel& shift, std::span<const Shadow> shadows,
           std::span<const Match> separated);

  /// Learns the prior from the views so far, and fits them again under it.
  void refit_with_learnt_prior();

  [[nodiscard]] const std::vector<ViewPose>& poses() const { return poses_; }
  [[nodiscard]] View view(Index index) const;

  /// The error in the result estimates that of the shadows themselves. It is therefore larger than
  /// the residual that the fit leaves.
  [[nodiscard]] FitQuality quality() const;

  /// The root mean square of the standard error with which a view projects some points, in pixels.
  [[nodiscard]] double expected_error(Index index, std::span<const Vec3> points) const;

 private:
  struct Prior {
    Eigen::VectorXd mean;
    Eigen::MatrixXd precision;
  };

  /// The likelihood of a view's change x, given its shadows alone, is exp(b·x − x·Hx / 2).
  struct Likelihood {
    Eigen::MatrixXd h;
    Eigen::VectorXd b;
  };

  [[nodiscard]] Prior vague_prior() const;
  [[nodiscard]] LinearisedView linearised(const ViewPose& pose) const;
  [[nodiscard]] std::vector<double> residuals(const ViewPose& pose) const;
  [[nodiscard]] Likelihood likelihood(const ViewPose& pose, double error) const;
  [[nodiscard]] Prior learnt_prior(double error) const;
  void fit(ViewPose& pose, const Prior& prior, double error) const;
  void match(ViewPose& pose, std::span<const Shadow> shadows, Tolerance tolerance) const;

  Detector detector_;
  std::vector<Ball> balls_;
  Tolerance tolerance_;
  Index size_;
  std::vector<ViewPose> poses_;
  std::vector<std::span<const Shadow>> shadows_;
};

}  // namespace conebeam::balls
