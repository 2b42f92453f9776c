#pragma once

#include "device/reference/filtered_view.hpp"
#include "fbp/problem.hpp"

namespace conebeam {

/// Reads some rows of one view of a problem that needs no survey, and filters them in double.
reference::FilteredView filter_view(const FdkProblem& problem, Index view, Range rows);

}  // namespace conebeam
