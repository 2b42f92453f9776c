#pragma once

#include "conebeam/job.hpp"

namespace conebeam::job {

/// Opens whatever a job was given, with those of the options that act on opening. Throws InputError
/// if there are such options for a scan that is open already.
OpenedScan open_input(const ScanInput& input, const ScanOptions& options);

}  // namespace conebeam::job
