#include "device/device_group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/registry.hpp"

namespace conebeam {

Place common_card(const Place& first, const Place& second) {
  if (first.on_host()) return second;
  if (second.on_host() || (first.device == second.device && first.stream == second.stream)) {
    return first;
  }
  throw InputError("the arrays are on different cards, or in different streams");
}

DeviceGroup::DeviceGroup(const std::string& request, const WorkKind& work) {
  Discovery chosen = choose_devices(request, {});
  notes = std::move(chosen.notes);
  devices = std::move(chosen.devices);
  const auto unable = [&](const auto& device) {
    return device->fdk_and_convolution_only() && !work.fdk_and_convolution_only;
  };
  if (std::ranges::all_of(devices, unable)) {
    warnings.push_back({fmt::format("{} has no {}, so they run on the CPU",
                                    devices.front()->info().name, work.name),
                        "choose --device cpu, or a CUDA card"});
    devices = {make_cpu_device()};
  }
  std::erase_if(devices, unable);
  if (!work.divisible && devices.size() > 1) {
    devices.resize(1);
    notes.push_back(
        fmt::format("{} use one device, which is {}", work.name, devices.front()->info().name));
  }
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const auto& device : devices) names.push_back(device->info().name);
  name = fmt::to_string(fmt::join(names, ","));
}

Queues DeviceGroup::queues(const Place& first, const Place& second) const {
  const Place card = common_card(first, second);
  Queues all;
  for (const auto& device : devices) {
    std::unique_ptr<Queue> queue = device->queue(card.stream);
    if (!card.on_host() && (queue->device() != card.device || !all.empty())) continue;
    all.push_back(std::move(queue));
  }
  if (all.empty()) {
    throw InputError(fmt::format("an array is on {}, but the device is {}", card.device, name));
  }
  return all;
}

}  // namespace conebeam
