#include "solve/solver_devices.hpp"

#include <fmt/format.h>

#include "device/registry.hpp"
#include "run/selection.hpp"

namespace conebeam {

SolverDevices::SolverDevices(const std::string& request, const Place& y, const Place& x)
    : group_(device_for(request, y, x), {.name = "projectors", .divisible = true}),
      named_(request.find(',') != std::string::npos) {
  notes = group_.notes;
  warnings = group_.warnings;
  Queues all = group_.queues(y, x);
  const auto speed_of = [](const Queue& queue) { return queue.traits().samples_per_piece; };
  const std::vector<std::size_t> kept = fast_enough(all, speed_of, notes);
  for (const std::size_t k : kept) queues.push_back(std::move(all[k]));
  first.push_back(std::move(group_.queues(y, x)[kept.front()]));
}

void SolverDevices::settle(bool share) {
  if (queues.size() == 1) return;
  if (!share) {
    queues.resize(1);
    notes.push_back(fmt::format(
        "the solver's arrays fit on {}, so it works alone; name several devices to share the work",
        names()));
    return;
  }
  notes.push_back(
      fmt::format("{} share each projection, so the solver's arrays stay on the host", names()));
}

std::string SolverDevices::names() const {
  std::vector<std::string> names;
  names.reserve(queues.size());
  for (const auto& queue : queues) names.push_back(queue->device());
  return fmt::to_string(fmt::join(names, ","));
}

}  // namespace conebeam
