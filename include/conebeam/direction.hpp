#pragma once

#include <optional>
#include <string>

#include "conebeam/calibration.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/scan.hpp"

// Finds a scan's direction of rotation. docs/calibration.md has the method and its limits.

namespace conebeam {

/// Returns the geometry with the angle of every view about the rotation axis negated. Each view
/// keeps its distances and the position of the axis on its detector.
Geometry with_reversed_rotation(const Geometry& geometry);

struct FoundDirection {
  /// Whether the scan turns against its geometry's angles. Absent if the views cannot tell.
  std::optional<bool> reversed;
  std::string obstacle;  ///< Why the views cannot tell, if `reversed` is absent.
};

/// Finds the direction of rotation for which opposite rays agree best, in a sample of the views.
/// The axis need not be known, because it is fitted for each direction.
FoundDirection find_direction(const Scan& scan, const CalibrationLimits& limits = {});

}  // namespace conebeam
