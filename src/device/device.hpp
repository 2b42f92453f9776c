#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conebeam/devices.hpp"
#include "device/queue.hpp"

namespace conebeam {

/// A processor or a card. It must outlive its queues.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;

  /// Starts the driver, which is slow. Throws Error if the device is busy or broken.
  virtual void open() const {}

  /// A queue for short calls. It works in a caller's stream, as in Place, and the device keeps its
  /// memory for the next call.
  [[nodiscard]] virtual std::unique_ptr<Queue> queue(void* stream) const = 0;

  /// A queue for one long job. It has a stream of its own, and gives memory back at once.
  [[nodiscard]] virtual std::unique_ptr<Queue> private_queue() const { return queue(nullptr); }

  /// Whether its queue leaves all but FDK and convolutions to the CPU.
  [[nodiscard]] virtual bool only_convolves() const { return false; }
};

/// What one back end found on this machine.
struct Discovery {
  std::vector<std::shared_ptr<const Device>> devices;
  std::vector<std::string> notes;  ///< Why there are none, or fewer than there might be.
};

std::shared_ptr<const Device> make_reference_device();
std::shared_ptr<const Device> make_cpu_device();

}  // namespace conebeam

/// The entry point of a back end that is loaded at run time.
extern "C" void conebeam_discover(conebeam::Discovery& found);
