#pragma once

#include <vector>

#include "support/option.hpp"

namespace conebeam {

/// The options that the stages declare, in the order of the stages.
std::vector<Option> stage_options();

/// Throws InputError for a name that no stage declares, or for a value outside its limits.
void check_stage_options(const OptionsByName& options);

}  // namespace conebeam
