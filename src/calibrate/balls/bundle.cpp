#include "calibrate/balls/bundle.hpp"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>

#include "calibrate/sampling.hpp"
#include "geometry/eigen.hpp"
#include "support/cancel.hpp"

namespace conebeam::balls {
namespace {

/// One ball's part of the normal equations.
struct BallEquations {
  Eigen::Matrix3d own = Eigen::Matrix3d::Zero();
  Eigen::Matrix<double, orbit_size, 3> coupling = Eigen::Matrix<double, orbit_size, 3>::Zero();
  Eigen::Vector3d right = Eigen::Vector3d::Zero();
};

/// The residuals of a wobbling orbit are correlated from view to view, and so hold less information
/// than their number suggests. If each has a correlation ρ with the one before, then (1 + ρ) / (1 −
/// ρ) residuals count as one independent sample.
double residuals_per_sample(const Bundle& bundle) {
  std::vector<Pixel> last(bundle.balls.size(), Pixel::Zero());
  double products = 0;
  double squares = 1e-12;
  for (Index k = 0; k < std::ssize(bundle.views); ++k) {
    if (bundle.views[k].matches.empty()) continue;
    const ProjectionMatrix matrix = bundle.orbit.view(k).matrix();
    for (const Match& match : bundle.views[k].matches) {
      const Pixel residual = match.center - project(matrix, bundle.balls[match.ball].center);
      products += residual.dot(last[match.ball]);
      squares += residual.squaredNorm();
      last[match.ball] = residual;
    }
  }
  const double correlation = std::clamp(products / squares, 0.0, 0.99);
  return (1 + correlation) / (1 - correlation);
}

}  // namespace

OrbitModel::OrbitModel(const Geometry& nominal, bool reversed)
    : nominal_(&nominal), orbit_(unwound_orbit(nominal)), turns_{0}, sense_(reversed ? -1 : 1) {
  for (std::size_t k = 1; k < orbit_.angles.size(); ++k) {
    turns_.push_back(turns_.back() + std::remainder(orbit_.angles[k] - orbit_.angles[k - 1], 360));
    span_ = std::max(span_, std::abs(turns_.back()));
  }
}

double OrbitModel::turn(Index index, const Eigen::VectorXd& with) const {
  return sense_ * turns_[index] * (1 + degrees(with[stretch] / half_diagonal(detector())) / span_);
}

double OrbitModel::step(const Eigen::VectorXd& with) const {
  const Index last = std::ssize(turns_) - 1;
  return turn(last, with) / double(last);
}

View OrbitModel::view(Index index, const Eigen::VectorXd& with) const {
  return turned_about(moved(nominal_->views()[index], detector(), with.head(stretch)),
                      orbit_.center, orbit_.axis, turn(index, with) - turns_[index]);
}

Geometry OrbitModel::geometry() const {
  std::vector<View> views(turns_.size());
  for (Index k = 0; k < std::ssize(views); ++k) views[k] = view(k);
  return {detector(), std::move(views)};
}

Eigen::VectorXd OrbitModel::units() const {
  Eigen::VectorXd units = Eigen::VectorXd::Constant(orbit_size, radians(half_diagonal(detector())));
  units[column_shift] = units[row_shift] = 1;
  units[distance] = orbit_.source_detector / norm(nominal_->views().front().column_step);
  units[stretch] *= span_;
  return units;
}

FitQuality Bundle::quality() const {
  std::vector<double> residuals;
  for (Index k = 0; k < std::ssize(views); ++k) {
    if (views[k].matches.empty()) continue;
    const ProjectionMatrix matrix = orbit.view(k).matrix();
    for (const Match& match : views[k].matches) {
      residuals.push_back((match.center - project(matrix, balls[match.ball].center)).norm());
    }
  }
  if (residuals.empty()) return {};
  return {std::ssize(residuals), calibration::quantile(residuals, 0.5)};
}

Eigen::VectorXd adjust(Bundle& bundle, const Eigen::VectorXd& prior_widths, double least_error,
                       int steps) {
  OrbitModel& orbit = bundle.orbit;
  std::vector<double> center_errors{0};
  for (const ViewMatches& view : bundle.views) {
    for (const Match& match : view.matches) center_errors.push_back(match.error);
  }
  const double typical_error = calibration::quantile(center_errors, 0.5);
  Eigen::MatrixXd covariance;
  for (int step = 0; step < steps; ++step) {
    check_cancelled();
    const double error = std::max(bundle.quality().error, least_error);
    const double independence = 1 / residuals_per_sample(bundle);
    const Eigen::VectorXd prior = prior_widths.array().square().inverse();
    Eigen::MatrixXd normal = prior.asDiagonal();
    Eigen::VectorXd right = -prior.cwiseProduct(orbit.parameters);
    std::vector<BallEquations> equations(bundle.balls.size());
    for (Index k = 0; k < std::ssize(bundle.views); ++k) {
      if (bundle.views[k].matches.empty()) continue;
      const LinearisedView view(orbit.parameters,
                                [&](const Eigen::VectorXd& with) { return orbit.view(k, with); });
      for (const Match& match : bundle.views[k].matches) {
        const Vec3 center = bundle.balls[match.ball].center;
        const Pixel residual = match.center - project(view.matrix, center);
        const double weight = independence * match.weight(residual.norm(), error, typical_error);
        const Eigen::Matrix<double, 2, orbit_size> by_orbit = view.by_parameters(center);
        const Eigen::Matrix<double, 2, 3> by_ball = view.by_point(center);
        normal += weight * by_orbit.transpose().lazyProduct(by_orbit);
        right += weight * by_orbit.transpose() * residual;
        BallEquations& ball = equations[match.ball];
        ball.own += weight * by_ball.transpose() * by_ball;
        ball.coupling += weight * by_orbit.transpose() * by_ball;
        ball.right += weight * by_ball.transpose() * residual;
      }
    }
    // No ball is coupled to another, so each is eliminated by its own Schur complement.
    for (BallEquations& ball : equations) {
      ball.own.diagonal().array() += 1e-12 * (ball.own.trace() + 1);
      ball.own = ball.own.inverse().eval();
      normal -= (ball.coupling * ball.own).lazyProduct(ball.coupling.transpose());
      right -= ball.coupling * (ball.own * ball.right);
    }
    covariance = normal.ldlt().solve(Eigen::MatrixXd::Identity(orbit_size, orbit_size));
    const Eigen::Matrix<double, orbit_size, 1> change = covariance.lazyProduct(right);
    orbit.parameters += change;
    for (std::size_t i = 0; i < equations.size(); ++i) {
      const auto& [inverse, coupling, own_right] = equations[i];
      Vec3& center = bundle.balls[i].center;
      center = center + to_vec3(inverse * (own_right - coupling.transpose() * change));
    }
  }
  return covariance.diagonal().cwiseAbs().cwiseSqrt();
}

}  // namespace conebeam::balls
