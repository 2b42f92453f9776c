#pragma once

#include <span>
#include <vector>

#include "support/option.hpp"

namespace conebeam {

struct StageKind;

/// The stages of stage_list.def, in that file's order.
std::span<const StageKind* const> stage_kinds();

/// The options that the stages declare.
std::vector<Option> stage_options();

/// Throws InputError for a name that no stage declares, or for a value outside its limits.
void check_stage_options(const OptionsByName& options);

}  // namespace conebeam
