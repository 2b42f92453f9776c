#pragma once

#include <span>

#include "conebeam/report.hpp"
#include "fbp/problem.hpp"
#include "run/executor.hpp"
#include "views/bad_pixels.hpp"

namespace conebeam {

/// A run that has just ended.
struct FinishedRun {
  const FdkProblem& problem;
  const Corrections& corrections;
  const BadPixelCount& bad_pixels;
  std::span<const DeviceReport> shares;  ///< One for each lane.
  std::span<const LaneResult> lanes;
  Timeline::Clock::time_point begin;
};

/// Throws InputError if the run met hardly any good pixels.
Report summarise(const FinishedRun& run);

}  // namespace conebeam
