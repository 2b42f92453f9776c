#pragma once

#include <vector>

#include "calibrate/balls/shadow_fit.hpp"
#include "conebeam/calibration.hpp"
#include "conebeam/execution.hpp"

namespace conebeam::balls {

/// The shadows of balls in each view.
using Shadows = std::vector<std::vector<Shadow>>;

/// Learns the balls' size from a few views, and then reads each view once and keeps only its
/// shadows. Throws InputError if there are no balls, or if the memory does not hold one view.
Shadows find_shadows(const Scan& scan, const CalibrationLimits& limits, const Progress& progress);

/// Reads one view's line integrals, and smooths them by `fitting_blur`.
Image read_for_fitting(const Scan& scan, Index view);

}  // namespace conebeam::balls
