#pragma once

#include <functional>

#include "conebeam/direction.hpp"
#include "job/scan/adjust.hpp"

namespace conebeam::job {

/// Applies --direction, or calls `find` if the direction of rotation is sought. A direction that is
/// given or found goes into the scan's geometry and into `info.options`. If the search fails, the
/// option stays "auto" or absent.
void settle_direction(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files,
                      const std::function<FoundDirection()>& find);

/// Copies the final direction from `info.options` into the report and the settings.
void record_direction(ScanInfo& info, const std::optional<ScanFiles>& files);

/// Returns the reason why the geometry must not be adjusted from the views, or nothing if it may
/// be.
std::optional<std::string> why_geometry_stays(const Scan& scan, const ScanInfo& info,
                                              const std::optional<ScanFiles>& files);

}  // namespace conebeam::job
