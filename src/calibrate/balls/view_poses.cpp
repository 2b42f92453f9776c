#include "calibrate/balls/view_poses.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "calibrate/sampling.hpp"
#include "support/cancel.hpp"

namespace conebeam::balls {
namespace {

/// No shadow's centre is taken to be more accurate than this, in pixels.
constexpr double least_center_error = 0.003;

Eigen::MatrixXd inverse_of(const Eigen::MatrixXd& symmetric) {
  return symmetric.ldlt().solve(Eigen::MatrixXd::Identity(symmetric.rows(), symmetric.cols()));
}

}  // namespace

PoseFit::Prior PoseFit::vague_prior() const {
  // The widths are a tenth of the detector's half diagonal for a shift, and three times that for
  // the source and the distance. They are 6 degrees for an angle, and 1% for the skew and the
  // aspect.
  Eigen::VectorXd widths = Eigen::VectorXd::Constant(size_, 0.1 * half_diagonal(detector_));
  widths.segment(source_x, 3) *= 3;
  widths[distance] *= 3;
  widths.tail(size_ - rigid_pose_size) *= 0.1;
  return {Eigen::VectorXd::Zero(size_), widths.array().square().inverse().matrix().asDiagonal()};
}

View PoseFit::view(Index index) const {
  return moved(poses_[index].guess, detector_, poses_[index].change);
}

LinearisedView PoseFit::linearised(const ViewPose& pose) const {
  return {pose.change,
          [&](const PoseChange& change) { return moved(pose.guess, detector_, change); }};
}

std::vector<double> PoseFit::residuals(const ViewPose& pose) const {
  const ProjectionMatrix matrix = moved(pose.guess, detector_, pose.change).matrix();
  std::vector<double> distances;
  distances.reserve(pose.seen.matches.size());
  for (const Match& match : pose.seen.matches) {
    distances.push_back((match.center - project(matrix, balls_[match.ball].center)).norm());
  }
  return distances;
}

FitQuality PoseFit::quality() const {
  std::vector<double> all;
  double effective_parameters = 0;
  for (const ViewPose& pose : poses_) {
    std::ranges::copy(residuals(pose), std::back_inserter(all));
    effective_parameters += pose.effective_parameters;
  }
  if (all.empty()) return {};
  // Each shadow gives two residuals, and the fit absorbs one residual for each free parameter.
  const double left = std::max(1 - effective_parameters / (2 * double(all.size())), 0.05);
  return {std::ssize(all), calibration::quantile(all, 0.5) / std::sqrt(left)};
}

/// `error` is the standard error of a typical shadow's centre.
PoseFit::Likelihood PoseFit::likelihood(const ViewPose& pose, double error) const {
  Likelihood sum{Eigen::MatrixXd::Zero(size_, size_), Eigen::VectorXd::Zero(size_)};
  if (pose.seen.matches.empty()) return sum;
  std::vector<double> errors(pose.seen.matches.size());
  std::ranges::transform(pose.seen.matches, errors.begin(), &Match::error);
  const double typical = calibration::quantile(errors, 0.5);
  const LinearisedView view = linearised(pose);
  for (const Match& match : pose.seen.matches) {
    const Vec3 center = balls_[match.ball].center;
    const Pixel residual = match.center - project(view.matrix, center);
    const LinearisedView::Jacobian jacobian = view.by_parameters(center);
    const double weight = match.weight(residual.norm(), error, typical);
    sum.h += weight * jacobian.transpose().lazyProduct(jacobian);
    sum.b += weight * jacobian.transpose().lazyProduct(residual);
  }
  sum.b += sum.h.lazyProduct(pose.change);
  return sum;
}

/// Takes one Gauss-Newton step.
void PoseFit::fit(ViewPose& pose, const Prior& prior, double error) const {
  const auto [h, b] = likelihood(pose, error);
  pose.covariance = inverse_of(h + prior.precision);
  const Eigen::VectorXd right = b + prior.precision.lazyProduct(prior.mean);
  pose.change = pose.covariance.lazyProduct(right);
  pose.effective_parameters = pose.covariance.cwiseProduct(h).sum();
}

void PoseFit::match(ViewPose& pose, std::span<const Shadow> shadows, Tolerance tolerance) const {
  pose.seen =
      match_view(moved(pose.guess, detector_, pose.change), detector_, balls_, shadows, tolerance);
  std::vector<Match>& matches = pose.seen.matches;
  for (const Match& match : pose.separated) {
    if (std::ranges::count(matches, match.ball, &Match::ball) == 0) matches.push_back(match);
  }
}

void PoseFit::add(const View& guess, const Pixel& shift, std::span<const Shadow> shadows,
                  std::span<const Match> separated) {
  check_cancelled();
  const Prior prior = vague_prior();
  const auto fitted_from = [&](PoseChange start) {
    ViewPose pose{.guess = guess, .change = std::move(start), .separated = separated};
    // The assumed error shrinks with each round, so that a few false matches cannot dominate early
    // on.
    double error = tolerance_.single / 2;
    for (int round = 0; round < 5; ++round) {
      match(pose, shadows, {round == 0 ? tolerance_.shift : 0, tolerance_.single});
      for (int step = 0; step < 2; ++step) {
        if (const auto now = residuals(pose); !now.empty()) {
          error = std::max({calibration::quantile(now, 0.5), error / 2, least_center_error});
        }
        fit(pose, prior, error);
      }
    }
    return pose;
  };
  const auto close_pairs = [&](const ViewPose& pose) {
    double sum = 0;
    for (const double miss : residuals(pose)) sum += robust_weight(miss, 0.5);
    return sum;
  };
  PoseChange start = PoseChange::Zero(size_);
  start.head<2>() = -shift;
  ViewPose pose = fitted_from(start);
  // An orbit that strays far from the guess usually does so gradually, so a poor fit is tried again
  // from the previous view's change.
  if (!poses_.empty() && close_pairs(pose) < 0.8 * double(shadows.size())) {
    ViewPose following = fitted_from(poses_.back().change);
    if (close_pairs(following) > close_pairs(pose)) pose = std::move(following);
  }
  poses_.push_back(std::move(pose));
  shadows_.push_back(shadows);
}

PoseFit::Prior PoseFit::learnt_prior(double error) const {
  Prior prior = vague_prior();
  // Estimating a covariance needs several times as many samples as it has rows.
  if (std::ssize(poses_) < 3 * size_) return prior;
  std::vector<Likelihood> views;
  views.reserve(poses_.size());
  for (const ViewPose& pose : poses_) views.push_back(likelihood(pose, error));
  const auto count = double(views.size());
  for (int iteration = 0; iteration < 40; ++iteration) {
    check_cancelled();
    Eigen::VectorXd mean = Eigen::VectorXd::Zero(size_);
    Eigen::MatrixXd moment = 1e-6 * Eigen::MatrixXd::Identity(size_, size_);
    const Eigen::VectorXd pull = prior.precision.lazyProduct(prior.mean);
    for (const auto& [h, b] : views) {
      const Eigen::MatrixXd covariance = inverse_of(h + prior.precision);
      const Eigen::VectorXd change = covariance.lazyProduct((b + pull).eval());
      mean += change / count;
      moment += (covariance + change.lazyProduct(change.transpose())) / count;
    }
    prior = {mean, inverse_of(moment - mean.lazyProduct(mean.transpose()))};
  }
  return prior;
}

void PoseFit::refit_with_learnt_prior() {
  for (int round = 0; round < 3; ++round) {
    // The median distance of an isotropic 2D Gaussian from its mean is 1.18 standard deviations.
    const double error = std::max(quality().error / 1.18, least_center_error);
    const Prior prior = learnt_prior(error);
    for (std::size_t k = 0; k < poses_.size(); ++k) {
      fit(poses_[k], prior, error);
      match(poses_[k], shadows_[k], {0, std::min(std::max(8 * error, 0.5), tolerance_.single)});
      fit(poses_[k], prior, error);
    }
  }
}

double PoseFit::expected_error(Index index, std::span<const Vec3> points) const {
  const LinearisedView view = linearised(poses_[index]);
  double variance = 0;
  for (const Vec3 point : points) {
    const LinearisedView::Jacobian jacobian = view.by_parameters(point);
    variance += jacobian.lazyProduct(poses_[index].covariance).cwiseProduct(jacobian).sum();
  }
  return std::sqrt(variance / double(points.size()));
}

}  // namespace conebeam::balls
