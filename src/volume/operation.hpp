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
  bool light = false;  ///< It is not worth a trip to a card.
};

/// One call on a Processor.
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

  /// Has the executor work through the volumes, which have one size, in slabs that fit the budgets.
  /// If the work is divisible, several devices may each be working on a slab at once.
  void stream(const SlabNeeds& needs, const SlabWork& work) const;

  /// Throws InputError now if stream() would refuse the budgets.
  void check_budgets(const SlabNeeds& needs) const;

  /// Throws InputError if an input or an output is on a card, for work that the host does.
  void require_host() const;

  /// For work that the host does, and that plans its own memory.
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }

  // The rest is for work that needs whole volumes at once, on the first device.

  [[nodiscard]] Queue& queue() const { return *queues_.front(); }

  /// Sets so much aside, or throws InputError. Beside it there must be room for load() to bring in
  /// the inputs, and for store() to take out slices of `output_slice` voxels.
  void reserve(MemoryUse use, Index output_slice = 0);

  /// Does some work on the allowed threads, and waits for the queue.
  void run(const std::function<void()>& work) const;

  /// Throws Cancelled if the user wants that. Only the thread that made the operation tells the
  /// user.
  void report(double done) const;

  /// A whole volume in the queue's memory. `owner` holds it, unless it was there already.
  [[nodiscard]] const float* load(const VolumeSource& source, Memory& owner) const;
  void store(const float* voxels, const Grid& grid, const VolumeTarget& target) const;

 private:
  const ProcessorOptions& options_;
  Budgets budgets_;  ///< What reserve() has left of them.
  OperationSpec spec_;
  std::shared_ptr<const DeviceGroup> devices_;
  Queues queues_;
  std::thread::id thread_ = std::this_thread::get_id();
};

/// Throws InputError, naming the volume.
[[noreturn]] void refuse_non_finite(const VolumeSource& volume);

}  // namespace conebeam
