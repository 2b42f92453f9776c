#pragma once

// The seam between algorithms and devices. A queue has memory, moves data, and does a few whole
// operations. Everything above it is written once, and names no kind of device.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "conebeam/error.hpp"
#include "device/element.hpp"
#include "device/fdk_operations.hpp"
#include "device/fourier.hpp"
#include "device/joint_samples.hpp"
#include "device/planar.hpp"
#include "device/projection.hpp"
#include "device/slabs.hpp"
#include "support/pieces.hpp"

namespace conebeam {

/// Floats in a queue's memory. They may be let go while work on them is still queued, but before
/// the queue itself.
using Memory = std::unique_ptr<float[], std::function<void(float*)>>;

/// Host memory that a device copies from and to at full speed.
using HostBuffer = std::unique_ptr<std::byte[], std::function<void(std::byte*)>>;

/// The bytes that something takes from each of the two budgets.
struct MemoryUse {
  Index host = 0;
  Index device = 0;

  static MemoryUse on(bool in_host_memory, Index bytes) {
    return in_host_memory ? MemoryUse{.host = bytes} : MemoryUse{.device = bytes};
  }
  friend MemoryUse operator+(MemoryUse a, MemoryUse b) {
    return {a.host + b.host, a.device + b.device};
  }
  friend MemoryUse larger(MemoryUse a, MemoryUse b) {
    return {std::max(a.host, b.host), std::max(a.device, b.device)};
  }
};

/// A copy of `pieces` runs of `bytes`, which lie `stride` apart and arrive side by side.
struct Transfer {
  const void* from;
  void* to;
  Index bytes;
  Index pieces = 1;
  Index stride = 0;
};

/// Does work in the order in which it is given. A call may return first, unless it has a result.
class Queue {
 public:
  struct Traits {
    bool in_host_memory = true;          ///< Its operations take the host's own arrays.
    double samples_per_piece = 0;        ///< The bilinear samples that it takes in a short while.
    double voxels_per_piece = 0;         ///< Likewise, the voxels that it smooths.
    Index most_floats = Index{1} << 40;  ///< In one slab.
  };

  virtual ~Queue() = default;

  /// The name of its device, as in DeviceInfo.
  [[nodiscard]] virtual std::string device() const = 0;
  [[nodiscard]] virtual Traits traits() const = 0;

  // Memory.

  /// What is free of a card's own memory. Asking a driver is slow, so the answer may be too low as
  /// long as it is `enough`.
  [[nodiscard]] virtual Index free_memory(Index enough) const = 0;

  /// What so many bytes from allocate() take from the budgets.
  [[nodiscard]] MemoryUse use_of(Index bytes) const {
    return MemoryUse::on(traits().in_host_memory, bytes);
  }

  /// The values are unknown.
  [[nodiscard]] virtual Memory allocate(Index floats) = 0;
  [[nodiscard]] virtual HostBuffer allocate_on_host(Index bytes) = 0;

  /// Copies after the work that is queued, and waits. Either side may be on the host. Thread-safe.
  virtual void copy(const float* from, Index count, float* to) = 0;

  /// The same, but beside the work that is queued, which must touch neither side.
  virtual void transfer(const Transfer& what) = 0;

  /// Waits for the work that is queued.
  virtual void finish() {}

  // Operations. Their arrays are in the queue's memory.

  /// Runs a kernel for each element of a box. Returns the sum of what it gives, if anything.
  virtual double for_each(Size3 box, const ElementKernel& kernel) = 0;

  /// The box's width and height come from ImageFilter::side_for(). The response is on the host, as
  /// [x frequency][y frequency], and is already divided by the pixels of an image.
  [[nodiscard]] virtual std::unique_ptr<ImageFilter> image_filter(
      Size3 box, std::span<const float> response) = 0;

  /// Throws InputError if the job cannot run here, as when a forced kernel does not suit it.
  [[nodiscard]] virtual FdkNeeds fdk_needs(const FdkJob& job) const = 0;
  [[nodiscard]] virtual std::unique_ptr<RowFilter> row_filter(const FdkContext& context) = 0;
  [[nodiscard]] virtual std::unique_ptr<Backprojector> backprojector(const FdkContext& context) = 0;

  /// views += A volume
  virtual void project(const Projection& part, const float* volume, float* views) = 0;

  /// volume += Aᵀ views
  virtual void project_back(const Projection& part, const float* views, float* volume) = 0;

  [[nodiscard]] virtual Index least_scratch_bytes(Size3 /*size*/, Detector /*detector*/) const {
    return 0;
  }

  /// The same pair for planar problems, which all come here. These versions apply the general pair
  /// to each member. A device leaves to them what its planar kernels do not suit, such as a few
  /// slices, or too little scratch memory.
  virtual void project_planar(const PlanarProjection& planar, const float* volume, float* views) {
    planar.for_each_member(
        [&](Index voxel, Index pixel) { project(planar.part, volume + voxel, views + pixel); });
  }
  virtual void project_back_planar(const PlanarProjection& planar, const float* views,
                                   float* volume) {
    planar.for_each_member([&](Index voxel, Index pixel) {
      project_back(planar.part, views + pixel, volume + voxel);
    });
  }

  /// The scratch memory with which the planar pair is fastest, for a box of {x, y, slices} and one
  /// of {columns, rows, views}. It gets that if the budget allows, and else as little as the least.
  [[nodiscard]] virtual Index useful_planar_bytes(Size3 /*volume*/, Size3 /*views*/) const {
    return 0;
  }

  /// Returns whether all results are finite.
  virtual bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                        float* out) = 0;

  /// What convolve() takes for itself, for an input of so many bytes.
  [[nodiscard]] virtual MemoryUse convolution_scratch(Index /*bytes*/) const { return {}; }

  /// Over a cube with a side of 3 or 5.
  virtual void median(const Layers& layers, int side, const float* in, float* out) = 0;

  virtual Moments measure(const Selection& selection) = 0;

  /// Adds to counts on the host.
  virtual void tally(const Selection& selection, const HistogramBins& bin_of,
                     std::span<Index> counts) = 0;

  virtual std::vector<double> joint_histogram(const JointSamples& samples) = 0;
};

/// What a card throws for a kernel that the build has not compiled for it.
inline Error unlisted(const ElementKernel& kernel) {
  return Error("the kernel " + std::string(kernel.name) + " is in no KernelList");
}

/// Plain values of any type in a queue's memory, such as a table that a kernel reads.
template <class T>
class QueueArray {
 public:
  QueueArray(Queue& queue, Index count)
      : queue_(&queue), memory_(count > 0 ? queue.allocate(count * floats_each) : nullptr) {}

  QueueArray(Queue& queue, std::span<const T> values) : QueueArray(queue, std::ssize(values)) {
    write(values);
  }

  /// Null if it is empty.
  [[nodiscard]] T* get() const { return reinterpret_cast<T*>(memory_.get()); }

  void write(std::span<const T> values) const {
    if (values.empty()) return;
    queue_->copy(reinterpret_cast<const float*>(values.data()), std::ssize(values) * floats_each,
                 memory_.get());
  }

  [[nodiscard]] std::vector<T> read(Index count) const {
    std::vector<T> values(count);
    queue_->copy(memory_.get(), count * floats_each, reinterpret_cast<float*>(values.data()));
    return values;
  }

 private:
  static_assert(sizeof(T) % sizeof(float) == 0);
  static constexpr Index floats_each = Index{sizeof(T)} / Index{sizeof(float)};

  Queue* queue_;
  Memory memory_;
};

}  // namespace conebeam
