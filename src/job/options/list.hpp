#pragma once

#include <vector>

#include "support/option.hpp"

namespace conebeam::job {

/// Every option, in the order of `--help`. Those that the stages declare come ahead of the grid's.
const std::vector<Option>& all_options();

}  // namespace conebeam::job
