#include <fmt/format.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <fstream>

#include "device/cpu/cpu_queue.hpp"
#include "device/device.hpp"

namespace conebeam {
namespace cpu {
namespace {

std::string processor_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "processor";
}

class CpuDevice final : public Device {
 public:
  [[nodiscard]] DeviceInfo info() const override {
    const int threads = tbb::this_task_arena::max_concurrency();
    return {.name = "cpu",
            .description =
                fmt::format("{}, {} thread{}", processor_model(), threads, threads == 1 ? "" : "s"),
            .memory = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
            .kernels = backprojector_names()};
  }

  [[nodiscard]] std::unique_ptr<Queue> queue(void* /*stream*/) const override {
    return std::make_unique<CpuQueue>();
  }
};

}  // namespace
}  // namespace cpu

std::shared_ptr<const Device> make_cpu_device() { return std::make_shared<cpu::CpuDevice>(); }

}  // namespace conebeam
