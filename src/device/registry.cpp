#include "device/registry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <future>
#include <ranges>
#include <string_view>

#include "conebeam/error.hpp"
#include "device/standin/card.hpp"
#include "support/module.hpp"

namespace conebeam {
namespace {

constexpr const char* forked_driver_note =
    "its driver was started before this process was forked, and does not survive that; start "
    "workers with 'spawn', or fork before the first use of a device, or choose the device 'cpu'";

/// The state of a module's driver in this process. A forked child inherits it.
struct DriverState {
  std::atomic<pid_t> process = 0;  ///< The process that started the driver.
  std::atomic<bool> has_gpu = false;

  [[nodiscard]] bool inherited() const { return process != 0 && process != getpid(); }
};

Discovery load_module(std::string_view name, DriverState& state) {
  if (state.inherited()) return {{}, {forked_driver_note}};
  decltype(&conebeam_discover) discover = nullptr;
  try {
    discover = module_entry<decltype(conebeam_discover)>(name, "conebeam_discover");
  } catch (const Error& error) {
    return {{}, {error.what()}};
  }
  if (discover == nullptr) return {{}, {"this build has no such back end"}};
  Discovery found;
  state.process = getpid();
  discover(found);
  state.has_gpu =
      std::ranges::any_of(found.devices, [](const auto& device) { return device->info().gpu; });
  return found;
}

struct BackEnd {
  std::string_view name;
  Discovery (*built_in)() = nullptr;  ///< Null for a module.
  bool slow_to_probe = false;         ///< "auto" tries this back end only if Linux shows a GPU.
  bool hidden = false;  ///< The back end is for tests, and is used only when it is named.
  mutable DriverState driver{};

  [[nodiscard]] Discovery discover() const {
    Discovery found = built_in != nullptr ? built_in() : load_module(name, driver);
    for (std::string& note : found.notes) note = fmt::format("{}: {}", name, note);
    return found;
  }
};

/// The back ends, in order of preference.
const BackEnd back_ends[]{
    {.name = "cuda"},
    {.name = "opencl", .slow_to_probe = true},
    {.name = "cpu", .built_in = [] { return Discovery{{make_cpu_device()}}; }},
    {.name = "reference", .built_in = [] { return Discovery{{make_reference_device()}}; }},
    {.name = "standin", .built_in = standin::discover, .hidden = true},
};
const BackEnd& cuda_back_end = back_ends[0];

/// Opens devices concurrently. A device's future throws if that device could not be opened.
std::vector<std::future<void>> open_all(const std::vector<std::shared_ptr<const Device>>& devices) {
  std::vector<std::future<void>> results;
  results.reserve(devices.size());
  for (const auto& device : devices) {
    results.push_back(std::async(results.empty() ? std::launch::deferred : std::launch::async,
                                 [device] { device->open(); }));
  }
  return results;
}

/// Whether Linux shows a GPU of any make. Asking OpenCL instead would load every installed driver,
/// and a driver for the CPU takes 60 MiB.
bool has_gpu_node() {
  return std::ranges::any_of(std::array{"/dev/dri", "/dev/kfd", "/dev/nvidiactl", "/dev/dxg"},
                             [](const char* node) { return access(node, F_OK) == 0; });
}

/// Every GPU of the best back end that has one that opens, or else the CPU.
Discovery choose_automatically() {
  Discovery chosen;
  for (const BackEnd& back_end : back_ends) {
    if (back_end.slow_to_probe && !has_gpu_node()) continue;
    // A forked child cannot use its parent's GPU. The CPU would be many times slower, so that
    // choice is left to the user.
    if (back_end.driver.inherited() && back_end.driver.has_gpu) {
      throw InputError(fmt::format("{} is not available: {}", back_end.name, forked_driver_note));
    }
    Discovery found = back_end.discover();
    for (const std::string& note : found.notes) chosen.notes.push_back("passed over " + note);
    if (back_end.built_in == nullptr) {
      std::erase_if(found.devices, [](const auto& device) { return !device->info().gpu; });
    }
    std::vector<std::future<void>> opened = open_all(found.devices);
    for (std::size_t k = 0; k < opened.size(); ++k) {
      const DeviceInfo info = found.devices[k]->info();
      try {
        opened[k].get();
        chosen.devices.push_back(found.devices[k]);
        chosen.notes.push_back(fmt::format("picked {} ({})", info.name, info.description));
      } catch (const Error& error) {
        chosen.notes.push_back(fmt::format("passed over {}: {}", info.name, error.what()));
      }
    }
    if (!chosen.devices.empty()) break;
  }
  return chosen;
}

std::shared_ptr<const Device> find_device(const std::string& name) {
  const std::string kind = name.substr(0, name.find(':'));
  const auto* back_end = std::ranges::find(back_ends, kind, &BackEnd::name);
  if (back_end == std::end(back_ends)) {
    std::string known = "auto";
    for (const BackEnd& other : back_ends) {
      if (!other.hidden) known += fmt::format(", {}", other.name);
    }
    throw InputError(fmt::format("there is no device '{}': choose from {}", name, known));
  }
  Discovery found = back_end->discover();
  for (const auto& device : found.devices) {
    if (name == kind || name == device->info().name) return device;
    found.notes.push_back(fmt::format("there is {}", device->info().name));
  }
  throw InputError(
      fmt::format("the device '{}' is not available ({})", name, fmt::join(found.notes, "; ")));
}

Discovery choose_by_name(const std::string& names) {
  Discovery chosen;
  for (const auto name : std::views::split(names, ',')) {
    chosen.devices.push_back(find_device(std::string(name.begin(), name.end())));
  }
  if (chosen.devices.empty()) throw InputError("no device is named");
  for (std::future<void>& opened : open_all(chosen.devices)) opened.get();
  return chosen;
}

std::string normalised(std::string request) {
  std::ranges::transform(request, request.begin(), [](unsigned char c) { return std::tolower(c); });
  std::erase(request, ' ');
  return request;
}

}  // namespace

DeviceList list_devices() {
  DeviceList list;
  for (const BackEnd& back_end : back_ends) {
    if (back_end.hidden) continue;
    const Discovery found = back_end.discover();
    for (const auto& device : found.devices) list.devices.push_back(device->info());
    list.notes.insert(list.notes.end(), found.notes.begin(), found.notes.end());
  }
  std::ranges::stable_partition(
      list.devices, [](const DeviceInfo& device) { return device.gpu || device.name == "cpu"; });
  return list;
}

void close_devices() {
  if (cuda_back_end.driver.process != getpid()) return;
  module_entry<void()>(cuda_back_end.name, "conebeam_close")();
}

Discovery choose_devices(const std::string& request, const std::string& kernel) {
  const std::string name = normalised(request);
  Discovery chosen = name == "auto" ? choose_automatically() : choose_by_name(name);
  for (const auto& device : chosen.devices) {
    const DeviceInfo info = device->info();
    if (!kernel.empty() && std::ranges::find(info.kernels, kernel) == info.kernels.end()) {
      throw InputError(fmt::format("the device {} has no kernel '{}': choose from {}", info.name,
                                   kernel, fmt::join(info.kernels, ", ")));
    }
  }
  return chosen;
}

std::future<void> open_cards_ahead(const std::string& request) {
  const std::string names = normalised(request);
  const auto is_cuda = [](auto name) {
    return std::string_view(name.begin(), name.end()).starts_with("cuda");
  };
  if (names == "auto" ? !has_gpu_node()
                      : !std::ranges::all_of(std::views::split(names, ','), is_cuda))
    return {};
  return std::async(std::launch::async, [names] {
    if (names != "auto") return void(choose_by_name(names));
    for (std::future<void>& opened : open_all(cuda_back_end.discover().devices)) opened.wait();
  });
}

std::string device_for(const std::string& request, const Place& first, const Place& second) {
  const Place& place = first.on_host() ? second : first;
  return request == "auto" && !place.on_host() ? place.device : request;
}

std::string device_holding(const std::string& request, const Place& place) {
  return request == "auto" && place.on_host() ? "cpu" : device_for(request, place);
}

}  // namespace conebeam
