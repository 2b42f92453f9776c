#pragma once

#include <vector>

#include "support/option.hpp"

namespace conebeam::job {

/// Returns every option, in the order of `--help`. The options that the correction stages declare
/// come before those of the group "Grid".
const std::vector<Option>& all_options();

}  // namespace conebeam::job
