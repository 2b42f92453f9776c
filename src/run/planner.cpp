#include "run/planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "run/selection.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

Plan plan_in_arena(const Task& task, const Queues& queues, const Budgets& budgets, int threads) {
  Plan plan{.threads = threads};
  const auto speed_of = [&](const Queue& queue) { return task.needs(queue).layers_per_s; };
  const std::vector<std::size_t> used = fast_enough(queues, speed_of, plan.notes);
  std::vector<Tiler> tilers;
  std::vector<MemoryUse> least;
  std::vector<MemoryUse> ideal;
  MemoryUse all_least = task.resident;
  MemoryUse all_ideal = task.resident;
  for (const std::size_t k : used) {
    const Tiler& tiler = tilers.emplace_back(task, *queues[k], used.size() == 1);
    all_least = all_least + least.emplace_back(tiler.smallest().memory);
    all_ideal = all_ideal + ideal.emplace_back(tiler.ideal(threads).memory);
  }
  // Querying the free memory takes longer than a small task does, so it is skipped if the task
  // needs none.
  const Index spare_host =
      all_ideal.host > 0 ? budgets.host_limit(all_least.host) - all_least.host : 0;

  for (std::size_t lane = 0; lane < used.size(); ++lane) {
    const Queue& queue = *queues[used[lane]];
    MemoryUse limit{.host = least[lane].host + spare_host / std::ssize(used)};
    if (ideal[lane].device + task.resident.device > 0) {
      // If a device is listed more than once, its lanes share its memory.
      const Index sharers = std::ranges::count(used, queue.device(),
                                               [&](std::size_t k) { return queues[k]->device(); });
      const Index held = task.resident.device;
      limit.device = (budgets.device_limit(queue, held + sharers * least[lane].device,
                                           held + sharers * ideal[lane].device) -
                      held) /
                     sharers;
    }
    const Tiling tiling = tilers[lane].fastest(limit, threads).value();
    const Needs& needs = tilers[lane].needs();
    if (tiling.shape.slab * 16 < std::min<Index>(needs.slab, 128)) {
      plan.notes.push_back(
          fmt::format("the budget leaves {} only {} {}(s) at a time, which is slow", queue.device(),
                      tiling.shape.slab, task.layer_name));
    }
    plan.lanes.push_back(
        {used[lane], tiling, {tiling.shape.slab, needs.slab_multiple, needs.layers_per_s}});
  }
  return plan;
}

}  // namespace

Plan plan_task(const Task& task, const Queues& queues, const Budgets& budgets) {
  budgets.validate();
  const int threads = thread_count(budgets.threads);
  Plan plan;
  with_threads(threads, [&] { plan = plan_in_arena(task, queues, budgets, threads); });
  return plan;
}

}  // namespace conebeam
