#pragma once

#include <span>

#include "conebeam/report.hpp"
#include "fbp/problem.hpp"
#include "run/executor.hpp"
#include "views/bad_pixels.hpp"

namespace conebeam {

/// What summarise() needs to know about a run that has just ended.
struct FinishedRun {
  const FdkProblem& problem;
  const Corrections& corrections;
  const BadPixelCount& bad_pixels;
  std::span<const DeviceReport> shares;  ///< One for each lane.
  std::span<const LaneResult> lanes;
  Timeline::Clock::time_point begin;
};

/// Builds a run's report. Throws InputError if the run met hardly any good pixels.
Report summarise(const FinishedRun& run);

}  // namespace conebeam
