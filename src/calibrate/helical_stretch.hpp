#pragma once

#include "conebeam/calibration.hpp"

namespace conebeam::calibration {

/// The views from which a scan's geometry is best judged. A sample of a whole helix would be too
/// sparse in angle, so for a helix this is the turn and a half with the most contrast. That length
/// gives every ray of one turn its opposite. For any other orbit, it is all the views.
Range informative_views(const Scan& scan, const CalibrationLimits& limits);

}  // namespace conebeam::calibration
