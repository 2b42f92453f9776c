#include "align/anderson.hpp"

#include <Eigen/Cholesky>
#include <utility>

namespace conebeam::alignment {

std::vector<double> Anderson::next(std::vector<double> x, std::vector<double> f) {
  constexpr Index depth = 6;
  points_.push_back(x);
  steps_.push_back(std::move(f));
  if (std::ssize(points_) > depth + 1) {
    points_.pop_front();
    steps_.pop_front();
  }
  const auto all = [](std::vector<double>& values) {
    return Eigen::Map<Eigen::VectorXd>(values.data(), std::ssize(values));
  };
  const auto change = [&](Index k) { return (all(steps_[k + 1]) - all(steps_[k])).head(leading_); };

  const Index count = std::ssize(points_) - 1;
  Eigen::MatrixXd normal(count, count);
  Eigen::VectorXd moment(count);
  for (Index j = 0; j < count; ++j) {
    for (Index k = 0; k < count; ++k) normal(j, k) = change(j).dot(change(k));
    normal(j, j) *= 1.001;  // This keeps γ small when the changes are nearly parallel.
    moment[j] = change(j).dot(all(steps_.back()).head(leading_));
  }
  all(x) += all(steps_.back());
  if (count == 0) return x;
  const Eigen::VectorXd gamma = normal.ldlt().solve(moment);
  for (Index k = 0; k < count; ++k) {
    all(x) -=
        gamma[k] * (all(points_[k + 1]) - all(points_[k]) + all(steps_[k + 1]) - all(steps_[k]));
  }
  return x;
}

}  // namespace conebeam::alignment
