#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conebeam/devices.hpp"
#include "device/queue.hpp"

namespace conebeam {

/// A CPU or a GPU. A device must outlive its queues.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;

  /// Starts the driver, which is slow. Throws Error if the device is busy or broken.
  virtual void open() const {}

  /// Makes a queue for short calls. The queue works in the caller's stream (see Place), and the
  /// device keeps freed memory for the next call.
  [[nodiscard]] virtual std::unique_ptr<Queue> queue(void* stream) const = 0;

  /// Makes a queue for one long job. The queue has its own stream, and releases freed memory at
  /// once.
  [[nodiscard]] virtual std::unique_ptr<Queue> private_queue() const { return queue(nullptr); }

  /// Whether the device runs only FDK and convolutions, and leaves other operations to the CPU.
  [[nodiscard]] virtual bool fdk_and_convolution_only() const { return false; }
};

/// What one back end found on this machine.
struct Discovery {
  std::vector<std::shared_ptr<const Device>> devices;
  std::vector<std::string> notes;  ///< Why the back end found no device, or passed one over.
};

std::shared_ptr<const Device> make_reference_device();
std::shared_ptr<const Device> make_cpu_device();

}  // namespace conebeam

/// The entry point of a back end that is loaded at run time.
extern "C" void conebeam_discover(conebeam::Discovery& found);
