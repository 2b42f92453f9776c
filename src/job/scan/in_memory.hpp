#pragma once

#include "conebeam/cluster.hpp"
#include "conebeam/open.hpp"

namespace conebeam::job {

/// Whether an option acts when a scan is opened, as opposed to when it is reconstructed.
bool acts_on_opening(const OptionInfo& option);

/// Does the work of open() for a scan that is in memory already: it finds the axis and I0, crops,
/// thins and bins. Throws InputError for an option that describes files.
OpenedScan open_in_memory(const Scan& scan, const ScanOptions& options, Cluster* cluster = nullptr);

}  // namespace conebeam::job
