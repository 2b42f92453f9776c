#include "device/worker.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "device/registry.hpp"

namespace conebeam {

Worker::Worker(const std::string& request, std::string_view work, bool only_convolves) {
  const Discovery chosen = choose_devices(request, {});
  device = chosen.devices.front();
  name = device->info().name;
  notes = chosen.notes;
  if (device->only_convolves() && !only_convolves) {
    warnings.push_back({fmt::format("{} has no {}, so they run on the CPU", name, work),
                        "choose --device cpu, or a CUDA card"});
    device = make_cpu_device();
    name = device->info().name;
  } else if (chosen.devices.size() > 1) {
    notes.push_back(fmt::format("{} use one device, which is {}", work, name));
  }
}

std::unique_ptr<Queue> Worker::queue_for(const Place& first, const Place& second) const {
  if (!first.on_host() && !second.on_host() && first.stream != second.stream) {
    throw InputError("the two arrays name different streams");
  }
  return device->queue(first.on_host() ? second.stream : first.stream);
}

bool Worker::stages(const Place& place, const Queue& queue) const {
  if (place.on_host()) return !queue.traits().in_host_memory;
  if (place.device == name) return false;
  throw InputError(fmt::format("an array is on {}, but the device is {}", place.device, name));
}

Index Worker::usable_bytes(const Queue& queue, Index budget, Index least) const {
  if (budget < 0) throw InputError("a memory budget cannot be negative");
  if (queue.traits().in_host_memory) return least;
  return device_limit(name, budget, queue.free_memory(), least);
}

}  // namespace conebeam
