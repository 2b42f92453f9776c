#pragma once

// The file of --settings, which applies one protocol to any scan.

#include "conebeam/job.hpp"

namespace conebeam::job {

/// The same job with no `settings`, whose options hold those of that file.
Job with_protocol(Job job, const JobHooks& hooks);

}  // namespace conebeam::job
