#pragma once

// The cost functions of the rigid, affine and B-spline transforms. All parameters are in mm, so
// that one step length suits them all.

#include "register/kronecker.hpp"
#include "register/lattice.hpp"
#include "register/metric.hpp"
#include "register/penalty_kernels.hpp"

namespace conebeam {

/// The cost of the map p ↦ start(middle + M (p − middle) + shift). The parameters are on the host.
/// The first three are the shift. The rest are three Euler angles for a rigid map, and otherwise
/// the nine entries of M − I. Each of those is multiplied by the lattice's radius to make it a
/// length.
class LinearCost {
 public:
  LinearCost(Queue& queue, const Metric& metric, const Eigen::Affine3d& start, bool rigid);

  [[nodiscard]] Index parameters() const { return rigid_ ? 6 : 12; }
  [[nodiscard]] Eigen::Affine3d map(const float* x) const;
  double operator()(const float* x, float* gradient) const;

 private:
  /// Returns M. For a rigid map, `by_angle` from 0 to 2 asks for its derivative by that angle.
  [[nodiscard]] Eigen::Matrix3d matrix(const float* x, int by_angle = -1) const;

  Queue& queue_;
  const Metric& metric_;
  Eigen::Affine3d start_;
  bool rigid_;
  double radius_;
  KroneckerProduct moments_;  ///< Sums a field, and its products with each coordinate.
  Memory field_;
  Memory sums_;
};

/// The matrices that evaluate a B-spline on a grid of samples, which must have the lattice's axes.
std::array<BandedMatrix, 3> spline_bases(const Grid& lattice, const Grid& samples);

/// The weights of the penalties on a B-spline u, each of which is a mean over its lattice. The
/// formulas are in penalty_kernels.hpp.
struct Penalties {
  double bending = 0;    ///< On the squared second derivatives of u, in mm².
  double variation = 0;  ///< On the length of ∇u.
  double volume = 0;     ///< On the squared logarithm of the change of volume.
};

/// The cost of the map p ↦ affine(p + u(p)), plus the penalties. The parameters are in the
/// queue's memory.
class SplineCost {
 public:
  /// The number of floats that this cost holds for each control point.
  static constexpr Index floats_per_point = kernels::StrainEnergy::stresses_per_cell + 1;

  /// Changes of volume are measured from the coefficients `start`.
  SplineCost(Queue& queue, const Metric& metric, const Eigen::Affine3d& affine, const Grid& lattice,
             const Penalties& penalties, const float* start);

  [[nodiscard]] const Space& space() const { return space_; }
  double operator()(const float* x, float* gradient) const;

 private:
  [[nodiscard]] kernels::StrainEnergy strain_energy(const float* x) const;

  Queue& queue_;
  const Metric& metric_;
  Eigen::Affine3d affine_;
  Grid lattice_;
  Penalties penalties_;
  Space space_;
  Space cells_;
  KroneckerProduct to_samples_;
  KroneckerProduct to_lattice_;
  Memory field_;
  Memory stresses_;
  Memory references_;
};

}  // namespace conebeam
