#pragma once

#include <vector>

#include "conebeam/job.hpp"
#include "io/scanners/vendors/skyscan_parts.hpp"

// Scans that were taken in several parts along the axis.

namespace conebeam::job {

/// Returns the parts of a scan, or an empty list if it was taken in one piece.
std::vector<scanners::ScanPart> parts_of(const ScanInput& scan);

/// Reconstructs each part with the job's options, and stitches the volumes.
Outcome run_parts(const Job& job, const std::vector<scanners::ScanPart>& parts,
                  const JobHooks& hooks);

}  // namespace conebeam::job
