#pragma once

#include "conebeam/scan.hpp"

namespace conebeam {

/// Throws InputError if a scan's views, geometry and exposure disagree, or if its flat is nowhere
/// brighter than its dark.
void validate(const Scan& scan);

}  // namespace conebeam
