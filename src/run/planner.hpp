#pragma once

#include <string>
#include <vector>

#include "device/device_group.hpp"
#include "run/budget.hpp"
#include "run/scheduler.hpp"
#include "run/tiling.hpp"

namespace conebeam {

/// A lane is one device's part in a task.
struct LanePlan {
  std::size_t queue = 0;  ///< The lane's index among the queues that the plan was made for.
  Tiling tiling;
  LaneSpeed speed;
};

struct Plan {
  std::vector<LanePlan> lanes;
  int threads = 1;
  std::vector<std::string> notes;  ///< Notes on devices that were left out, or that a budget slows.
};

/// Divides the budgets among the devices, and chooses the tiles of each. It allocates nothing.
/// Throws InputError, with the minimum, if a budget is too small.
Plan plan_task(const Task& task, const Queues& queues, const Budgets& budgets);

}  // namespace conebeam
