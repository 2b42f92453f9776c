#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"
#include "device/device.hpp"
#include "fbp/planner.hpp"
#include "fbp/problem.hpp"
#include "fbp/scheduler.hpp"

namespace conebeam {

/// A device and how it is to work.
struct Assignment {
  std::shared_ptr<const Device> device;
  LanePlan plan;
  LaneTraits traits;
  int threads = 1;  ///< For the device's own work on the host.
};

/// Divides the budgets among the devices, and plans each. Adds a note for one that is left out.
/// Throws InputError, with the minimum, if a budget is too small.
std::vector<Assignment> assign(const FdkProblem& problem,
                               const std::vector<std::shared_ptr<const Device>>& devices,
                               const FdkOptions& options, int threads,
                               std::vector<std::string>& notes);

}  // namespace conebeam
