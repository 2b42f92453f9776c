#pragma once

#include <optional>

#include "conebeam/calibration.hpp"

namespace conebeam::calibration {

struct Estimate {
  double value = 0;
  double error = 0;  ///< The standard error.
};

struct PlaneFit {
  Estimate tilt;
  std::optional<Estimate> column;  ///< Absent if the planes do not show it.
  double tilt_per_column = 0;      ///< How far the best tilt moves if the column is moved by one.
};

/// Fits the axis to the whole arc of a scan, starting from a position near it.
///
/// Two views both measure every plane that contains their two sources (radon_table.hpp), and agree
/// on it only if the geometry is right. This is the epipolar consistency of Aichert and others
/// (IEEE Trans. Med. Imaging 34, 2015). It is exact at any cone angle, and holds for views at any
/// angle to each other. But it needs air at both ends of each line across the detector, and beam
/// hardening or an uneven background disturbs it. The function returns nothing if too few planes
/// are measured without truncation, or if the views agree badly about them.
std::optional<PlaneFit> fit_axis_to_planes(const Scan& scan, AxisPosition start,
                                           const CalibrationLimits& limits);

}  // namespace conebeam::calibration
