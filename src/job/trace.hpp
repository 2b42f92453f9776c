#pragma once

#include <string>
#include <vector>

#include "conebeam/job.hpp"

namespace conebeam::job {

/// A timeline in the Chrome trace format, which Perfetto opens. Each rank is a process.
std::string trace_json(const std::vector<RankReport>& ranks);

}  // namespace conebeam::job
