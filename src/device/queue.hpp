#pragma once

// The interface between algorithms and devices. A queue allocates memory, moves data, and runs a
// few whole operations. The code that calls it is written once, and names no kind of device.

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

/// An array of floats in a queue's memory. It may be freed while work on it is still queued, and it
/// must be freed before the queue is destroyed.
using Memory = std::unique_ptr<float[], std::function<void(float*)>>;

/// Host memory that a device copies from and to at full speed.
using HostBuffer = std::unique_ptr<std::byte[], std::function<void(std::byte*)>>;

/// A number of bytes from each of the two budgets: the host's and a card's.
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

/// A strided copy. It gathers `pieces` runs of `bytes` each, which start `stride` bytes apart in
/// the source, into one contiguous block.
struct Transfer {
  const void* from;
  void* to;
  Index bytes;
  Index pieces = 1;
  Index stride = 0;
};

/// Runs operations on one device, in the order of the calls. A call that has no result may return
/// before its work is done.
class Queue {
 public:
  struct Traits {
    bool in_host_memory = true;  ///< The operations work directly on the host's arrays.
    /// The bilinear samples in one piece of projection work. Longer work is cut into such pieces.
    double samples_per_piece = 0;
    double voxels_per_piece = 0;         ///< The voxels in one piece of smoothing work.
    Index most_floats = Index{1} << 40;  ///< The largest slab, in floats.
  };

  virtual ~Queue() = default;

  /// The name of its device, as in DeviceInfo.
  [[nodiscard]] virtual std::string device() const = 0;
  [[nodiscard]] virtual Traits traits() const = 0;

  // Memory.

  /// The free bytes of a card's own memory. Asking a driver is slow, so the answer may be an
  /// underestimate, provided that it is at least `enough`.
  [[nodiscard]] virtual Index free_memory(Index enough) const = 0;

  /// Charges bytes from allocate() to the right budget.
  [[nodiscard]] MemoryUse use_of(Index bytes) const {
    return MemoryUse::on(traits().in_host_memory, bytes);
  }

  /// The array is not initialised.
  [[nodiscard]] virtual Memory allocate(Index floats) = 0;
  [[nodiscard]] virtual HostBuffer allocate_on_host(Index bytes) = 0;

  /// Copies once the queued work is done, and waits for the copy. Either array may be on the host.
  /// Thread-safe.
  virtual void copy(const float* from, Index count, float* to) = 0;

  /// Like copy(), but concurrent with the queued work, which must not touch either array.
  virtual void transfer(const Transfer& what) = 0;

  /// Waits for the work that is queued.
  virtual void finish() {}

  // Operations. Their arrays are in the queue's memory.

  /// Runs a kernel for each element of a box. Returns the sum of the kernel's results, if it has
  /// any.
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

  /// The projector pair for planar problems, all of which are sent here. The default versions apply
  /// the general pair to each member. A device falls back on them where its planar kernels do not
  /// suit, as with few slices or too little scratch memory.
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

  /// The scratch memory with which the planar pair is fastest, for a volume of {x, y, slices} and
  /// views of {columns, rows, views}. The pair gets that much if the budget allows, and may
  /// otherwise get as little as least_scratch_bytes().
  [[nodiscard]] virtual Index useful_planar_bytes(Size3 /*volume*/, Size3 /*views*/) const {
    return 0;
  }

  /// Applies a separable convolution. Returns whether all results are finite.
  virtual bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                        float* out) = 0;

  /// The working memory of convolve(), for an input of `bytes`.
  [[nodiscard]] virtual MemoryUse convolution_scratch(Index /*bytes*/) const { return {}; }

  /// Applies a median filter over a cube whose side is 3 or 5 voxels.
  virtual void median(const Layers& layers, int side, const float* in, float* out) = 0;

  virtual Moments measure(const Selection& selection) = 0;

  /// Adds a histogram of the selected values to `counts`, which is on the host.
  virtual void tally(const Selection& selection, const HistogramBins& bin_of,
                     std::span<Index> counts) = 0;

  virtual std::vector<double> joint_histogram(const JointSamples& samples) = 0;
};

/// The error that a card throws for an element kernel that the build has not compiled for it.
inline Error unlisted_kernel_error(const ElementKernel& kernel) {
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

  /// Returns null if the array is empty.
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
