#pragma once

#include <optional>

#include "device/space.hpp"
#include "register/affine.hpp"
#include "register/metric_kernels.hpp"
#include "register/scanned_field.hpp"

namespace conebeam {

struct VolumePair {
  DeviceVolume fixed;
  DeviceVolume moving;
  std::optional<DeviceVolume> fixed_mask;
  std::optional<DeviceVolume> moving_mask;
  const ScannedField* fixed_field = nullptr;  ///< Null if all of the volume was scanned.
  const ScannedField* moving_field = nullptr;
  double margin = 0;  ///< Points this near to the edge of a scanned field, in mm, are excluded.
};

/// Measures the dissimilarity of two volumes at a lattice of points in the fixed one. A point p
/// maps to affine(p + u), where u is its vector in a displacement field, or 0 without a field.
///
/// The points to include are chosen once. A point that later leaves the moving volume takes the
/// value at that volume's edge, so that the cost stays smooth and gains nothing by losing points.
class Metric {
 public:
  virtual ~Metric() = default;

  [[nodiscard]] const Grid& lattice() const { return lattice_; }

  /// The number of points that are included.
  [[nodiscard]] Index samples() const { return samples_; }

  /// Returns the cost, and writes its derivative by each point's vector to `gradients`, which may
  /// be the same array as `field`.
  virtual double cost(const Eigen::Affine3d& affine, const float* field,
                      float* gradients) const = 0;

 protected:
  /// Includes the points that `start` and `field` take into the moving volume, and that are within
  /// any masks and scanned fields.
  Metric(Queue& queue, const VolumePair& pair, const Grid& lattice, const Eigen::Affine3d& start,
         const float* field);

  [[nodiscard]] kernels::IndexMap index_map(const Grid& to, const Eigen::Affine3d& affine,
                                            const float* field) const;

  /// A volume's value at each point.
  [[nodiscard]] Memory resampled(const DeviceVolume& volume, const Eigen::Affine3d& affine,
                                 const float* field) const;

  /// The moments of the values at the included points.
  [[nodiscard]] Moments moments_of(const float* values) const;

  Queue& queue_;
  DeviceVolume moving_;
  Grid lattice_;
  Space points_;
  Memory included_;  ///< 1 for each included point, and otherwise 0.
  Index samples_ = 0;
};

}  // namespace conebeam
