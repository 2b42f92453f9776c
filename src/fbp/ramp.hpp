#pragma once

#include <vector>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// The windowed ramp for rows of `columns` pixels one unit apart, as FdkJob::response holds it.
std::vector<double> ramp_response(Index columns, Filter filter, double cutoff);

/// The response of a filter that leaves rows of `columns` pixels unchanged.
std::vector<double> identity_response(Index columns);

}  // namespace conebeam
