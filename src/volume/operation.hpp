#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "conebeam/processor.hpp"
#include "volume/slab_task.hpp"

namespace conebeam {

/// What one call of an operation reads and writes, and what it asks of its devices.
struct OperationSpec {
  WorkKind work;
  std::vector<const VolumeSource*> inputs;
  std::vector<const VolumeTarget*> outputs;
  bool light = false;  ///< The work takes less time than copying the volume to a GPU would.
};

/// One operation on volumes, which runs on the devices of a Processor.
class VolumeOperation {
 public:
  VolumeOperation(const Processor& processor, OperationSpec spec);

  void refuse_doubts_among(const std::vector<Diagnostic>& found) const {
    refuse_doubts(found, options_.force);
  }

  void warn(const Diagnostic& warning) const {
    refuse_doubts_among({warning});
    if (options_.warn) options_.warn(warning);
  }

  /// Runs `work` on the volumes, which must have one size, in slabs that fit the budgets. If the
  /// work is divisible, several devices may each work on a slab at the same time.
  void stream(const SlabNeeds& needs, const SlabWork& work) const;

  /// Throws InputError now if stream() would refuse the budgets.
  void check_budgets(const SlabNeeds& needs) const;

  /// Throws InputError if an input or an output is on a card, for work that the host does.
  void require_host() const;

  /// Returns the budgets, for work that runs on the host and plans its own memory.
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }

  // The rest is for work that needs whole volumes at once, on the first device.

  [[nodiscard]] Queue& queue() const { return *queues_.front(); }

  /// Reserves `use` from the budgets, or throws InputError. There must also be room for load() to
  /// bring in the inputs, and for store() to write slices of `output_slice` voxels.
  void reserve(MemoryUse use, Index output_slice = 0);

  /// Does some work on the allowed threads, and waits for the queue.
  void run(const std::function<void()>& work) const;

  /// Reports the fraction done, and throws Cancelled if the callback asks to stop. Calls from any
  /// thread but the one that made the operation are ignored.
  void report(double done) const;

  /// Returns a pointer to a whole volume in the queue's memory. Unless the volume was there
  /// already, it is copied into `owner`.
  [[nodiscard]] const float* load(const VolumeSource& source, Memory& owner) const;
  void store(const float* voxels, const Grid& grid, const VolumeTarget& target) const;

 private:
  const ProcessorOptions& options_;
  Budgets budgets_;  ///< What reserve() has left of the budgets.
  OperationSpec spec_;
  std::shared_ptr<const DeviceGroup> devices_;
  Queues queues_;
  std::thread::id thread_ = std::this_thread::get_id();
};

/// Throws InputError, naming the volume.
[[noreturn]] void refuse_non_finite(const VolumeSource& volume);

}  // namespace conebeam
