#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "conebeam/processor.hpp"
#include "device/worker.hpp"

namespace conebeam {

/// What one call of an operation reads and writes, and how hard it works.
struct Task {
  std::string_view work;  ///< A plural, for messages.
  std::vector<const VolumeSource*> inputs;
  std::vector<const VolumeTarget*> outputs;
  bool light = false;  ///< It is not worth a trip to a card.
  bool only_convolves = false;
};

/// One slab, in the queue's memory.
struct Pass {
  Layers layers;
  std::vector<const float*> inputs;
  std::vector<float*> outputs;
};

struct Slabs {
  Index halo = 0;     ///< The slices that it needs on either side.
  int scratch = 0;    ///< The arrays of a slab and its halo that the work allocates.
  double effort = 1;  ///< Of one voxel, beside that of a mean's.
  std::optional<Range> slices;
};

/// One call on a Processor.
class Session {
 public:
  Session(const Processor& processor, Task task);

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] const std::string& device() const { return worker_->name; }

  /// Does some work on the allowed threads.
  void run(const std::function<void()>& work) const;

  void warn(const Diagnostic& warning) const {
    if (options_.warn) options_.warn(warning);
  }

  /// Throws Cancelled if the user wants that.
  void report(double done) const;

  /// Works through the task's volumes, which have one size, in slabs that fit the budgets. Arrays
  /// in the queue's memory are used in place.
  void stream(const Slabs& slabs, const std::function<void(const Pass&)>& work) const;

  /// Throws InputError unless so many floats fit in the queue's memory.
  void require_room(Index floats) const;

  /// A whole volume in the queue's memory. `owner` holds it, unless it was there already.
  [[nodiscard]] const float* load(const VolumeSource& source, Memory& owner) const;
  void store(const float* voxels, const Grid& grid, const VolumeTarget& target) const;

 private:
  [[nodiscard]] bool in_place(const auto& end) const;
  [[nodiscard]] Index slab_slices(const Slabs& slabs, Size3 size) const;
  void read(const VolumeSource& source, Range slices, float* to) const;
  void write(const float* from, Index slice, Range slices, const VolumeTarget& target) const;

  const ProcessorOptions& options_;
  Task task_;
  std::shared_ptr<const Worker> worker_;
  std::unique_ptr<Queue> queue_;
};

/// Throws InputError, naming the volume.
[[noreturn]] void refuse_non_finite(const VolumeSource& volume);

}  // namespace conebeam
