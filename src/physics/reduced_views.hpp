#pragma once

// A reduced copy of a scan, on which the scatter is estimated.

#include <vector>

#include "conebeam/calibration.hpp"
#include "views/scatter_estimate.hpp"

namespace conebeam::physics {

/// The signals of one ray, as fractions of the open beam.
struct RaySignals {
  float measured;
  float scatter;
  float primary;
  int view;
};

/// A scan of a few hundred views at most, binned to about `pixels` along its longer side. No pixel
/// is read yet.
Scan reduced_scan(const Scan& scan, double pixels);

/// The line integrals of a reduced scan, and their water-equivalent path lengths.
class ReducedViews {
 public:
  /// Reads the scan. `water` is the value that the estimates give to water, in 1/mm.
  ReducedViews(const Scan& reduced, double water, const CalibrationLimits& limits);

  /// The most memory that this class needs for a scan of this geometry.
  static Index bytes(const Geometry& geometry);

  /// Applies an estimate to the measured views, replacing any earlier correction.
  void correct(const ScatterEstimate& estimate);

  /// The mm of water along each ray, as [view][row][column].
  [[nodiscard]] const std::vector<float>& water_paths() const { return paths_; }

  /// The mean of those path lengths, each weighted by itself so that air does not count.
  [[nodiscard]] double typical_path() const;

  /// An even sample of the rays behind the body, with each signal split into scatter and primary by
  /// an estimate.
  [[nodiscard]] std::vector<RaySignals> sample(const ScatterEstimate& estimate) const;

 private:
  Detector size_;
  Index views_;
  double water_;
  std::vector<float> line_integrals_;
  std::vector<float> paths_;
};

}  // namespace conebeam::physics
