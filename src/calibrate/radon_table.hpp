#pragma once

#include <span>
#include <vector>

#include "conebeam/geometry.hpp"

namespace conebeam::calibration {

/// Tabulates, for the planes through one view's source, the derivative R′ of the object's integral
/// over a plane as that plane moves along its normal n. Grangeat's formula ("Mathematical framework
/// of cone beam 3D reconstruction via the first derivative of the Radon transform", 1991) gives R′
/// from the view's line integrals g, over the unit sphere of directions w:
///
///     R′(n) = −∫ δ′(n · w) g(w) dw
///
/// That is the derivative of the sum of the view along the line in which the plane cuts the
/// detector. The table holds those derivatives, for all lines within 45° of the rows.
class RadonTable {
 public:
  RadonTable() = default;

  /// `image` holds the view's line integrals, smoothed.
  RadonTable(std::span<const float> image, Detector size, const View& view);

  /// R′ for the plane with this unit normal through a point, if the view had this pose. The plane
  /// must hold the source. It is NaN if the line is not in the table, or if the object goes on
  /// beyond the detector along it.
  [[nodiscard]] float derivative(const View& pose, Vec3 normal, Vec3 point) const;

 private:
  Detector size_;
  Index slopes_ = 0;  ///< The number of positive slopes, which is also that of negative ones.
  double scale_ = 0;  ///< The area of a pixel, times the distance from the source.
  std::vector<float> values_;  ///< Indexed by slope, and then by the row at the middle column.
};

}  // namespace conebeam::calibration
