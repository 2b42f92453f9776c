#pragma once

#include "job/scan/adjust.hpp"

namespace conebeam::job {

/// If a scanner's files describe a helical scan, finds the direction of travel from the views, and
/// checks the feed against them. A feed that the user gave is never changed, but may raise a doubt.
void settle_feed(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files);

}  // namespace conebeam::job
