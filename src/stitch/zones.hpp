#pragma once

#include <optional>
#include <vector>

#include "stitch/overlap.hpp"

namespace conebeam::stitching {

/// Compares the brightness of two volumes, ring by ring and layer by layer.
///
/// Near the ends of a cone-beam volume, voxels fall off the detector in some views and come out too
/// dim. The depth of that dim region grows with the radius, and depends on a geometry that no
/// header gives. But it shows as zones in which the volumes differ by more than their gains. Those
/// zones are kept out of every estimate and out of the seam.
class Zones {
 public:
  /// `scaling` need only be approximate.
  Zones(const Overlap& overlap, IntensityScaling scaling);

  /// The intensity scaling on which most zones agree, or nothing if the overlap holds only air.
  [[nodiscard]] std::optional<IntensityScaling> fit_scaling() const;

  /// The variance of the volumes' difference where they agree.
  [[nodiscard]] double noise() const { return noise_; }

  /// A weight from 0 to 1 for each zone. It is 0 if one volume is dim in that zone or next to it.
  [[nodiscard]] std::vector<double> reliability(IntensityScaling scaling) const;

  /// The slices of the fixed volume across which to blend, and the largest relative difference
  /// between the volumes there. The overlap must be one block.
  struct Seam {
    Interval slices;
    double mismatch = 0;
  };
  [[nodiscard]] std::optional<Seam> seam(IntensityScaling scaling) const;

 private:
  /// Sums over a zone of the fixed values a, the moving values b, and the brightness m around each
  /// cell. Since m shares no noise with a and b, ratios such as Σma / Σmb are free of the bias that
  /// noise gives to least squares: m is an instrumental variable.
  struct Sums {
    double n = 0, a = 0, b = 0, m = 0, ma = 0, mb = 0, mm = 0;
    Eigen::Vector3d m_gradient = Eigen::Vector3d::Zero();

    [[nodiscard]] double excess(IntensityScaling l) const {
      return ma - l.gain * mb - l.offset * m;
    }
  };

  /// The variance that noise gives to a zone's excess.
  [[nodiscard]] double excess_variance(const Sums& zone) const {
    return cells_per_sample * zone.mm * noise_;
  }

  [[nodiscard]] Sums robust_total(IntensityScaling scaling, double tolerance) const;
  [[nodiscard]] IntensityScaling fit_reweighted(bool with_offset) const;

  const Overlap& overlap_;
  IntensityScaling start_;
  std::vector<Sums> zones_;
  double noise_ = 0;
};

}  // namespace conebeam::stitching
