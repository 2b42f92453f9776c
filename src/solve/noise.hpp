#pragma once

// What the solvers with a prior find out from a scan, so that they need nothing tuned.

#include <optional>

#include "solve/noise_kernels.hpp"
#include "solve/solvers.hpp"
#include "solve/subsets.hpp"

namespace conebeam {

/// How far a scan's line integrals can be trusted.
struct ScanNoise {
  /// `lengths` is A 1. `count` is the open beam's, if it is known.
  ScanNoise(const LinearProblem& problem, const float* lengths, std::optional<double> count);

  /// The most that it allocates.
  static Index floats(const System& A);

  kernels::RayNoise rays{};
  std::optional<double> photons;  ///< The count that the noise implies, if it grows as that does.
  double typical = 1;             ///< The object's attenuation, roughly.
  bool negative = false;          ///< Some rays are clearly below zero.

  /// The variance that is added to each ray's, for the error of the model: a real object's edges
  /// lie anywhere within its voxels. Without it, the quiet rays that graze the object would be
  /// trusted far too much.
  float floor = 0;

  /// The part of that which acts like noise, and has to be smoothed away.
  [[nodiscard]] float rough_floor() const;
};

/// Means over the object, which are taken in a sample of a volume's slices.
class ObjectMeans {
 public:
  /// `estimate` shows where the object is. It may be blurred.
  ObjectMeans(const LinearProblem& problem, const float* estimate, double typical);

  /// What it holds, with what change_of() remembers.
  static Index floats(const Grid& grid);

  /// Leaves out the voxels that few rays cross, such as those at the ends of a long object. They
  /// creep for ever, and are of no interest. `coverage` is Aᵀ 1 for any even subset of the views.
  void keep_to_the_field(const float* coverage);

  /// The deviation of the noise in Aᵀ W y. W is 1 over each ray's variance and `floor`, or else 1
  /// if that is 0. The rays' noise is taken to be their own and `added`. It is measured by
  /// back-projecting a subset's worth of imitated noise through the two arrays.
  [[nodiscard]] double noise_in_gradient(const ViewSubsets& subsets, const kernels::RayNoise& noise,
                                         float added, float floor, float* rays,
                                         float* volume) const;

  /// The mean step from a voxel to its neighbour.
  [[nodiscard]] double texture_of(const float* volume) const;

  /// The root mean square of the change since the last call.
  double change_of(const float* volume);

 private:
  [[nodiscard]] kernels::SomeSlices slices_of(const float* volume) const;
  [[nodiscard]] double mean(const ElementKernel& kernel) const;

  LinearProblem problem_;
  Size3 box_;
  Memory object_;
  double total_;
  Memory before_;
};

}  // namespace conebeam
