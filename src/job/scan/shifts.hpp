#pragma once

#include "job/scan/adjust.hpp"

namespace conebeam::job {

/// Finds the axis, and then finds and applies each view's shift, as --align or --auto asks. The two
/// go together because shifts spoil the search for the axis, so that search is repeated once the
/// shifts are known. With several ranks, the root finds the shifts for all.
void settle_axis_and_shifts(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files,
                            Cluster* cluster);

}  // namespace conebeam::job
