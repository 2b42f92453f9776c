#pragma once

#include <map>
#include <utility>

#include "calibrate/axis_fit.hpp"
#include "calibrate/opposite_rays.hpp"
#include "conebeam/direction.hpp"

namespace conebeam::calibration {

/// Estimates a scan's sense of rotation, and the column and the tilt of its axis. It reads the
/// views once for all three, and caches each fit.
class AxisEstimator {
 public:
  /// Throws InputError if the views define no axis, or if it runs along the rows.
  AxisEstimator(Scan scan, const CalibrationLimits& limits);

  /// Finds the sense of rotation, which all later fits then assume. Call it before any fit, or not
  /// at all.
  FoundDirection find_direction();

  /// Fits the column, the tilt or both. The tilt needs at least `fewest_rows_for_tilt` rows.
  AxisFit fit(bool column, bool tilt);

  /// Calls fit(), and adds a warning for each value that was not found or is doubtful.
  FoundAxis find_axis(bool column, bool tilt);

  /// Whether the views show more than noise.
  [[nodiscard]] bool sees_features();

 private:
  OppositeRays& rays();

  /// The fit to opposite rays alone.
  AxisFit fit_to_rays(bool column, bool tilt);

  /// Averages a fit to opposite rays with a fit by epipolar consistency (plane_fit.hpp).
  AxisFit refined_by_planes(AxisFit fit, bool moves_column);

  Scan scan_;
  Orbit orbit_;
  CalibrationLimits limits_;
  std::optional<OppositeRays> rays_;  ///< The rays are read when they are first needed.
  /// These two caches are keyed by whether the column and the tilt were sought.
  std::map<std::pair<bool, bool>, AxisFit> ray_fits_;
  std::map<std::pair<bool, bool>, AxisFit> refined_fits_;
};

}  // namespace conebeam::calibration
