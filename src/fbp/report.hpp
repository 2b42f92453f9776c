#pragma once

#include <span>

#include "conebeam/report.hpp"
#include "fbp/pipeline.hpp"

namespace conebeam {

/// The report of a run that began at `begin` and has just ended. Throws InputError if it
/// met hardly any good pixels.
Report summarise(const FdkProblem& problem, std::span<const Assignment> assignments,
                 std::span<const LaneResult> results, Timeline::Clock::time_point begin);

/// Throws InputError if nearly all pixels were bad.
void require_data(const FdkProblem& problem, Index bad_pixels);

Diagnostic bad_pixel_warning(Index count, const Corrections& corrections);

}  // namespace conebeam
