#pragma once

#include <array>

#include "register/metric.hpp"

namespace conebeam {

/// The weighted mean over the points of cov(f, m)² / (var f · var m), where the moments are those
/// of a small window about each point (Cachier and Pennec, MMBIA 2000; Avants et al., Med. Image
/// Anal. 12, 26, 2008). A faint vessel counts as much as a rib, and smooth shading does not count.
/// The metric suits volumes whose contrasts are alike.
///
/// A window's weight in the mean is called its importance. A window is important only if it shows
/// some structure in both volumes, so a feature that is in only one of them does not pull the
/// transform. The importances are set once, so that a warp gains nothing by changing them.
class LocalCorrelation final : public Metric {
 public:
  /// The number of floats that this metric holds for each point.
  static constexpr Index floats_per_point = 11;

  LocalCorrelation(Queue& queue, const VolumePair& pair, const Grid& lattice,
                   const Eigen::Affine3d& start, const float* field);

  /// Returns the negative of the mean.
  double cost(const Eigen::Affine3d& affine, const float* field, float* gradients) const override;

  /// Measures whether the contrasts are alike. It is 1 if all windows that match well correlate
  /// positively, −1 if they all correlate negatively, and near 0 if no window matches well.
  [[nodiscard]] double agreement(const Eigen::Affine3d& affine, const float* field) const;

 private:
  struct Scale {
    float mean = 0;
    float per_deviation = 0;
    float floor = 0;  ///< As in WeighWindows, for standardised values.
  };

  /// Standardises `values`, multiplies the importances by their factors from WeighWindows, and
  /// leaves the windows' moments in `weights_`, `means_` and `variances_`.
  Scale standardise(float* values);

  /// Replaces each value by the weighted sum over its window.
  void sum_windows(Memory& values) const;

  [[nodiscard]] kernels::Windows windows_at(const Eigen::Affine3d& affine, const float* field,
                                            float* gradients) const;

  Convolution window_;
  Memory fixed_values_;
  Memory moving_values_;
  Memory weights_;
  Memory means_;
  Memory variances_;
  Memory importances_;
  mutable std::array<Memory, 3> sums_;
  mutable Memory spare_;
  Scale moving_scale_;
};

}  // namespace conebeam
