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

/// Runs a task as planned, on queues like those that the plan was made for. The task may also be a
/// smaller one of the same kind as the planned one. `progress` is called on the caller's thread,
/// and Cancelled is thrown if it returns false. Work on outputs that are written in place may still
/// be queued on return.
std::vector<LaneResult> execute(const Task& task, const Queues& queues, const Plan& plan,
                                const Progress& progress);

}  // namespace conebeam
