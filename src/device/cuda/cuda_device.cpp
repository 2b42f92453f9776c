#include <fmt/format.h>

#include <array>
#include <atomic>
#include <mutex>

#include "conebeam/error.hpp"
#include "device/cuda/cuda_queue.hpp"
#include "device/device.hpp"

namespace conebeam::cuda {
namespace {

/// Whether each card has been opened. Cards beyond the 64th are closed only when the process ends.
std::array<std::atomic<bool>, 64> opened_cards;

class CudaDevice final : public Device {
 public:
  /// Throws Error if the card cannot be used.
  explicit CudaDevice(int index) {
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, which, index), "querying the card");
      return value;
    };
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "querying the card");
    const int sm = 10 * properties.major + properties.minor;
    const std::string model = fmt::format("{}, sm_{}", properties.name, sm);
    if (sm < 75) {
      throw Error(fmt::format("{} is older than sm_75", model));
    }

    card_ = {.index = index,
             .multiprocessors = properties.multiProcessorCount,
             .shared_bytes = int(properties.sharedMemPerBlockOptin),
             .max_texture_side = properties.maxSurface2DLayered[0],
             .async_copy = tiled::is_available(sm, false),
             .bulk_copy = tiled::is_available(sm, true),
             .watchdog = attribute(cudaDevAttrKernelExecTimeout) != 0,
             .memory_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0};
    info_ = {.name = fmt::format("cuda:{}", index),
             .description = model,
             .memory = Index(properties.totalGlobalMem),
             .kernels = kernel_names(card_),
             .gpu = true};
  }

  [[nodiscard]] DeviceInfo info() const override { return info_; }

  void open() const override {
    check(cudaSetDevice(card_.index), "opening the card");
    if (card_.index < std::ssize(opened_cards)) opened_cards[card_.index] = true;
  }

  [[nodiscard]] std::unique_ptr<Queue> queue(void* stream) const override {
    open();
    if (card_.memory_pools) std::call_once(has_pool_, [&] { pool_.emplace(card_); });
    return make_queue(card_, pool_ ? pool_->get() : nullptr, static_cast<cudaStream_t>(stream));
  }

  [[nodiscard]] std::unique_ptr<Queue> private_queue() const override {
    open();
    return make_private_queue(card_);
  }

 private:
  mutable std::once_flag has_pool_;
  mutable std::optional<Pool> pool_;
  Card card_;
  DeviceInfo info_;
};

}  // namespace
}  // namespace conebeam::cuda

/// close_devices() calls this function. All work is done by then, so a failure here is harmless.
extern "C" void conebeam_close() {
  for (int card = 0; auto& opened : conebeam::cuda::opened_cards) {
    if (opened.exchange(false) && cudaSetDevice(card) == cudaSuccess) cudaDeviceReset();
    ++card;
  }
}

extern "C" void conebeam_discover(conebeam::Discovery& found) {
  int driver = 0;
  int count = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    found.notes.emplace_back("there is no NVIDIA driver");
  } else if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    found.notes.emplace_back(cudaGetErrorString(status));
  }
  for (int index = 0; index < count; ++index) {
    try {
      found.devices.push_back(std::make_shared<conebeam::cuda::CudaDevice>(index));
    } catch (const conebeam::Error& error) {
      found.notes.push_back(fmt::format("card {}: {}", index, error.what()));
    }
  }
}
