#pragma once

#include <cmath>

#include "job/scan/adjust.hpp"

namespace conebeam::job {

/// Rounds to the thousandths that are printed and saved, so that giving a found value back gives
/// the same volume.
inline double rounded(double value) { return std::round(1000 * value) / 1000 + 0.0; }

/// Finds the direction of rotation and the axis, if they are sought, and resolves from the views
/// whatever a scanner's files leave ambiguous.
void settle_axis(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files);

}  // namespace conebeam::job
