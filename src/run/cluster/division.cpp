#include "run/cluster/division.hpp"

#include <tbb/info.h>

#include <algorithm>

namespace conebeam::cluster {
namespace {

std::string kind_of(const std::string& device) { return device.substr(0, device.find(':')); }

void bind_to_gpus(FdkOptions& options, const LocalRank& local, std::vector<DeviceInfo> gpus,
                  Cards cards) {
  std::erase_if(gpus, [](const DeviceInfo& device) { return !device.gpu; });
  const bool automatic = options.device == "auto";
  const std::string kind = automatic && !gpus.empty() ? kind_of(gpus[0].name) : options.device;
  std::erase_if(gpus, [&](const DeviceInfo& gpu) { return kind_of(gpu.name) != kind; });
  const auto count = int(gpus.size());
  if (count == 0) return;

  const int first = local.index % count;
  options.device = gpus[first].name;
  const bool takes_more = automatic && cards == Cards::all;
  for (int next = first + local.on_host; takes_more && next < count; next += local.on_host) {
    options.device += ',' + gpus[next].name;
  }
  // Ranks that share a GPU would each plan to use all of its free memory, so they get equal
  // budgets. A fifth of the memory is left for their contexts.
  const int sharers = (local.on_host - first + count - 1) / count;
  if (sharers > 1 && options.device_memory == 0) {
    options.device_memory = gpus[first].memory / 5 * 4 / sharers;
  }
}

}  // namespace

Range slices_of(int rank, int ranks, Index slices) {
  const auto start = [&](Index r) { return r * (slices / ranks) + std::min(r, slices % ranks); };
  return {start(rank), start(rank + 1)};
}

void share_host(FdkOptions& options, const LocalRank& local,
                const std::function<DeviceList()>& list, Cards cards) {
  options.processes = local.on_host;
  if (options.threads == 0) {
    options.threads = (tbb::info::default_concurrency() + local.on_cores - 1) / local.on_cores;
  }
  if (local.on_host == 1 || options.device == "cpu") return;
  bind_to_gpus(options, local, list().devices, cards);
}

}  // namespace conebeam::cluster
