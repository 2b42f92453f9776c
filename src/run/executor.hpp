#pragma once

#include <vector>

#include "conebeam/execution.hpp"
#include "run/planner.hpp"

namespace conebeam {

/// What one lane did.
struct LaneResult {
  Index layers = 0;
  std::vector<Timeline::Span> spans;
};

/// Runs a task as planned, on queues like those that it was planned for. It may also be a smaller
/// task of the same kind. Progress is told on the caller's thread, and Cancelled is thrown if it
/// asks for that. Work on outputs that are in place may still be queued on return.
std::vector<LaneResult> execute(const Task& task, const Queues& queues, const Plan& plan,
                                const Progress& progress);

}  // namespace conebeam
