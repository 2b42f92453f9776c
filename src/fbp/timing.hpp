#pragma once

#include "conebeam/report.hpp"

namespace conebeam {

/// From a report's wall clock and activities, fills in its stages, parts and bottleneck.
void account_for_time(Report& report);

}  // namespace conebeam
