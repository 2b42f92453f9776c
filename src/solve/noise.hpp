#pragma once

// Estimates of a scan's noise and the object's texture, from which MBIR and TV tune themselves.

#include <optional>

#include "solve/noise_kernels.hpp"
#include "solve/solvers.hpp"
#include "solve/subsets.hpp"

namespace conebeam {

/// The noise model of a scan's line integrals.
struct ScanNoise {
  /// `lengths` is A 1. `count` is a pixel's photon count in the open beam, if it is known.
  ScanNoise(const LinearProblem& problem, const float* lengths, std::optional<double> count);

  /// The most floats that the constructor allocates.
  static Index floats(const System& A);

  kernels::RayNoise rays{};
  /// The open beam's count, if it is given or the noise follows Poisson statistics.
  std::optional<double> photons;
  double typical = 1;     ///< The object's attenuation, roughly.
  bool negative = false;  ///< Some rays are clearly below zero.

  /// The variance that is added to each ray's variance for the error of the model: a real object's
  /// edges lie anywhere within its voxels. Without it, the low-noise rays that graze the object
  /// would get far too much weight.
  float floor = 0;

  /// The part of `floor` that acts like noise, and has to be smoothed away.
  [[nodiscard]] float noise_like_floor() const;
};

/// Means over the object, which are taken in a sample of a volume's slices.
class ObjectMeans {
 public:
  /// `estimate` shows where the object is. It may be blurred.
  ObjectMeans(const LinearProblem& problem, const float* estimate, double typical);

  /// The floats that an instance holds, including the copy that change_of() keeps.
  static Index floats(const Grid& grid);

  /// Leaves out the voxels that few rays cross, such as those at the ends of a long object. They
  /// converge very slowly, and are of no interest. `coverage` is Aᵀ 1 for any evenly spread subset.
  void keep_to_the_field(const float* coverage);

  /// The standard deviation of the noise in Aᵀ W y. W is 1 / (a ray's variance + `floor`), or 1 if
  /// `floor` is 0. Each ray's noise has its own variance plus `added`. The result is measured by
  /// back-projecting simulated noise for one subset, with `rays` and `volume` as working arrays.
  [[nodiscard]] double noise_in_gradient(const ViewSubsets& subsets, const kernels::RayNoise& noise,
                                         float added, float floor, float* rays,
                                         float* volume) const;

  /// The mean absolute difference between adjacent voxels.
  [[nodiscard]] double texture_of(const float* volume) const;

  /// The root mean square of the change since the last call.
  double change_of(const float* volume);

 private:
  [[nodiscard]] kernels::SampledSlices slices_of(const float* volume) const;
  [[nodiscard]] double mean(const ElementKernel& kernel) const;

  LinearProblem problem_;
  Size3 box_;
  Memory object_;
  double total_;
  Memory before_;
};

}  // namespace conebeam
