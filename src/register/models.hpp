#pragma once

// The costs of the transforms' parameters. All parameters are in mm, so that one step suits them
// all.

#include "register/kronecker.hpp"
#include "register/mutual_information.hpp"

namespace conebeam {

/// The cost of the map p ↦ start(middle + M (p − middle) + shift). The parameters are on the host.
/// The first three are the shift. The rest are three Euler angles, or else the nine entries of M −
/// I, each multiplied by the lattice's radius to make it a length.
class LinearCost {
 public:
  LinearCost(Queue& queue, const MutualInformation& information, const Eigen::Affine3d& start,
             bool rigid);

  [[nodiscard]] Index parameters() const { return rigid_ ? 6 : 12; }
  [[nodiscard]] Eigen::Affine3d map(const float* x) const;
  double operator()(const float* x, float* gradient) const;

 private:
  /// Returns M. For a rigid map, `by_angle` from 0 to 2 asks for its derivative by that angle.
  [[nodiscard]] Eigen::Matrix3d matrix(const float* x, int by_angle = -1) const;

  Queue& queue_;
  const MutualInformation& information_;
  Eigen::Affine3d start_;
  bool rigid_;
  double radius_;
  KroneckerProduct moments_;  ///< Sums a field, and its products with each coordinate.
  Memory field_;
  Memory sums_;
};

/// The control points that cover a grid with so many cells of one spacing along each of its axes.
Grid lattice_over(const Grid& grid, Size3 cells, double spacing);

/// From control points to a field on samples, whose grid has the same axes.
std::array<BandedMatrix, 3> spline_bases(const Grid& lattice, const Grid& samples);

/// The cost of the map p ↦ affine(p + u(p)), plus a penalty on bending. The parameters are in the
/// queue's memory.
class SplineCost {
 public:
  /// The penalty is `bending` times the mean of the squared second derivatives of u.
  SplineCost(Queue& queue, const MutualInformation& information, const Eigen::Affine3d& affine,
             const Grid& lattice, double bending);

  [[nodiscard]] const Space& space() const { return space_; }
  double operator()(const float* x, float* gradient) const;

 private:
  const MutualInformation& information_;
  Eigen::Affine3d affine_;
  Grid lattice_;
  float weight_;
  Space space_;
  KroneckerProduct to_samples_;
  KroneckerProduct to_lattice_;
  Memory field_;
};

}  // namespace conebeam
