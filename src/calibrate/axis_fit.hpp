#pragma once

#include <optional>
#include <string>

#include "conebeam/calibration.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::calibration {

/// A tilt is sought up to this many degrees either way.
inline constexpr double widest_tilt = 10;

/// Larger standard errors than these make a value doubtful. They are in the scan's columns and in
/// degrees.
inline constexpr double doubtful_column = 0.25;
inline constexpr double doubtful_tilt = 0.1;

/// The result of fitting the rotation axis. Columns are those of the scan, not binned ones.
struct AxisFit {
  /// Why no axis was found. If it is set, the other members mean nothing.
  std::optional<std::string> failure;
  AxisPosition axis;       ///< A value that was not fitted is that of the scan's geometry.
  AxisPosition error;      ///< The standard errors, or 0 for a value that was not fitted.
  bool ambiguous = false;  ///< Whether a distant column matched nearly as well.
  /// If the tilt was sought but not found, how many degrees it may be off.
  std::optional<double> missed_tilt;
  /// How far the best column moves for each degree that is added to the tilt.
  double column_per_degree = 0;
  /// For a scan of less than a turn, how far the object's shape may have biased the axis.
  AxisPosition bias;
  double similarity = 0;  ///< It is 1 if rays equal their opposites, and 0 if they are unrelated.

  [[nodiscard]] bool precise() const {
    return !failure && !ambiguous && error.column <= doubtful_column && error.tilt <= doubtful_tilt;
  }
};

/// Returns the reason if no axis can be found on this orbit, whatever the views show.
std::optional<std::string> obstacle_to_axis(const Orbit& orbit);

class OppositeRays;

/// Finds the column, the tilt or both about which rays best match their opposites. It changes
/// `rays` while it works, and restores them before it returns.
AxisFit match_opposite_rays(OppositeRays& rays, bool column, bool tilt);

}  // namespace conebeam::calibration
