#pragma once

#include <memory>
#include <span>

#include "conebeam/fdk.hpp"
#include "device/registry.hpp"
#include "run/planner.hpp"
#include "support/pieces.hpp"

namespace conebeam {

/// Fills in the devices, lanes and slab count of `described`, from a plan that makes `slices`.
inline void describe_lanes(FdkPlan& described, const Plan& plan,
                           std::span<const std::shared_ptr<const Device>> devices, Range slices) {
  for (const auto& [queue, tiling, speed] : plan.lanes) {
    described.devices.push_back(devices[queue]->info().name);
    described.lanes.push_back({described.devices.back(), tiling.shape.slab, tiling.shape.rows,
                               tiling.shape.batch, tiling.memory.host, tiling.memory.device});
  }
  described.slabs = divide_up(slices.size(), described.lanes.front().slab_slices);
}

}  // namespace conebeam
