#include <CL/cl_ext.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "conebeam/error.hpp"
#include "device/device.hpp"
#include "device/opencl/fdk.hpp"
#include "device/opencl/opencl_queue.hpp"

namespace conebeam::opencl {
namespace {

class OpenClDevice final : public Device {
 public:
  OpenClDevice(std::unique_ptr<const Card> card, std::size_t index)
      : card_(std::move(card)), index_(index) {}

  [[nodiscard]] DeviceInfo info() const override {
    const Limits& limits = card_->limits();
    DeviceInfo info{.name = fmt::format("opencl:{}", index_),
                    .description = limits.model,
                    .memory = limits.memory,
                    .gpu = limits.gpu};
    if (limits.image[2] > 0) info.kernels.emplace_back(texture_kernel);
    info.kernels.emplace_back(direct_kernel);
    return info;
  }

  void open() const override {
    require_own_process();
    static_cast<void>(card_->context());
  }

  [[nodiscard]] std::unique_ptr<conebeam::Queue> queue(void* /*stream*/) const override {
    require_own_process();
    return std::make_unique<OpenClQueue>(*card_, info().name);
  }

  [[nodiscard]] bool fdk_and_convolution_only() const override { return true; }

 private:
  /// A forked child lacks the driver's threads, and would wait for them for ever.
  void require_own_process() const {
    if (getpid() == process_) return;
    throw InputError(info().name +
                     " was opened before this process was forked, and cannot be used after that");
  }

  pid_t process_ = getpid();
  std::unique_ptr<const Card> card_;
  std::size_t index_;
};

/// Calls clGetPlatformIDs or clGetDeviceIDs. Both report an empty list as an error, which is not
/// one here.
template <class Id, class Function, class... Arguments>
std::vector<Id> list(Function function, Arguments... arguments) {
  cl_uint count = 0;
  const cl_int status = function(arguments..., 0, nullptr, &count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR || status == CL_DEVICE_NOT_FOUND) return {};
  check(status, "listing devices");
  std::vector<Id> ids(count);
  if (count > 0) check(function(arguments..., count, ids.data(), nullptr), "listing devices");
  return ids;
}

Discovery discover() {
  Discovery found;
  // One broken driver or device must not hide the others.
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      found.notes.emplace_back(error.what());
    }
  };
  std::vector<std::unique_ptr<const Card>> cards;
  attempt([&] {
    for (cl_platform_id platform : list<cl_platform_id>(clGetPlatformIDs)) {
      attempt([&] {
        for (cl_device_id id : list<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
          attempt([&] { cards.push_back(std::make_unique<Card>(id)); });
        }
      });
    }
  });
  // Discrete GPUs come first, then integrated GPUs, then all other devices.
  std::ranges::stable_sort(cards, {}, [](const auto& card) {
    return std::pair(!card->limits().gpu, card->limits().in_host_memory);
  });
  for (auto& card : cards) {
    found.devices.push_back(std::make_shared<OpenClDevice>(std::move(card), found.devices.size()));
  }
  if (cards.empty() && found.notes.empty()) found.notes.emplace_back("no driver offers a device");
  return found;
}

}  // namespace
}  // namespace conebeam::opencl

extern "C" void conebeam_discover(conebeam::Discovery& found) {
  // Like the drivers beneath them, the devices last as long as the process, so that each program is
  // compiled once. They are never released, because at exit their driver may already have gone.
  static const auto* const machine = new conebeam::Discovery(conebeam::opencl::discover());
  found = *machine;
}
