#pragma once

#include <functional>
#include <span>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/orbit.hpp"
#include "device/ray_weights.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {

/// A ray's angular weight Δβ · m, in degrees (see FdkWeights). The ray is given by its view and by
/// the signed distance in mm at which it passes the axis, as in RotatingFrame::miss_distance. In
/// laminography, that distance is place_on_plate().
using RayShare = std::function<double(Index view, double distance)>;

/// FDK's weights for a detector whose rows follow the source's motion. The reconstruction is, after
/// Feldkamp, Davis and Kress (J. Opt. Soc. Am. A 1, 612, 1984),
///
///     f(x) = Σ over views of  1 / U(x)² · ramp * [ Δβ · R · F · m · k / |r| · p ]
///
/// where U is depth along the detector's normal, Δβ the view's share of the turn, R the source's
/// distance from the axis, F the detector's distance in column pitches, and r a pixel's ray at unit
/// depth. m shares a ray among the views that measure it, and k is 1 unless the detector is turned
/// away from the axis. A parallel beam has U = |r| = 1, and 1 / pitch in place of R · F.
///
/// This holds for a detector of any tilt, and so also for laminography at an angle φ. R is then the
/// radius of the source's circle, which brings in the factor cos φ of Lauritsch and Härer (Proc.
/// SPIE 3338, 1127, 1998). For a parallel beam, that factor is applied explicitly.
class FdkWeights {
 public:
  /// Depths reach the devices in units of `depth_unit` mm.
  FdkWeights(const Geometry& geometry, const Orbit& orbit, double depth_unit, RayShare share);

  [[nodiscard]] Index table_length() const { return detector_.columns + 2 * margin_; }
  [[nodiscard]] RayWeights coefficients(Index view) const;

  /// Writes every factor of the weight except 1 / |r|, for the pixels of the middle row and a
  /// margin beyond its ends.
  void fill_table(Index view, std::span<float> table) const;

 private:
  Detector detector_;
  std::vector<View> views_;
  Orbit orbit_;
  RotationAxis axis_;
  RayShare share_;
  double depth_unit_;
  Index margin_ = 0;
};

}  // namespace conebeam
