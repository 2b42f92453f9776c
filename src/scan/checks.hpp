#pragma once

#include "conebeam/scan.hpp"

namespace conebeam {

/// Throws InputError if a scan's views, geometry and exposure disagree, or if its flat image is
/// nowhere brighter than its dark image.
void validate(const Scan& scan);

}  // namespace conebeam
