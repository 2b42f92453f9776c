#pragma once

#include "job/scan/adjust.hpp"

namespace conebeam::job {

/// Applies the poses of `--poses`, or those that `--motion rigid` finds, to a scan. The poses refer
/// to the frame and the views that the scan has now, after any other adjustment.
void settle_motion(Scan& scan, ScanInfo& info, Cluster* cluster);

}  // namespace conebeam::job
