#include <fmt/format.h>

#include <cstring>
#include <deque>

#include "device/cpu/cpu_queue.hpp"
#include "device/standin/card.hpp"

namespace conebeam::standin {
namespace {

constexpr Index float_bytes = sizeof(float);

/// A list of queued work, which runs only when a caller needs the results.
class Stream {
 public:
  void push(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    queued_.push_back(std::move(work));
  }

  void finish() {
    const std::scoped_lock lock(mutex_);
    for (; !queued_.empty(); queued_.pop_front()) queued_.front()();
  }

 private:
  std::mutex mutex_;
  std::deque<std::function<void()>> queued_;
};

class StandinImageFilter final : public ImageFilter {
 public:
  StandinImageFilter(Stream& stream, std::unique_ptr<ImageFilter> filter,
                     std::shared_ptr<void> room)
      : stream_(stream), filter_(std::move(filter)), room_(std::move(room)) {}

  void apply(float* images) override {
    stream_.push([filter = filter_, images] { filter->apply(images); });
  }

 private:
  Stream& stream_;
  std::shared_ptr<ImageFilter> filter_;
  std::shared_ptr<void> room_;
};

class StandinRowFilter final : public RowFilter {
 public:
  StandinRowFilter(Stream& stream, CardMemory& memory, const FdkJob& job,
                   std::unique_ptr<RowFilter> filter)
      : stream_(stream), memory_(memory), job_(job), filter_(std::move(filter)) {}

  void set_band(Band band) override {
    // The CPU's filter is about to clear views that queued work still has to read.
    stream_.finish();
    rows_ = band.rows.size();
    filter_->set_band(std::move(band));
  }

  const Filtered& apply(const Batch& batch) override {
    memory_.require_inside(batch.samples, batch.views.size() * rows_ * job_.row_bytes());
    memory_.require_inside(batch.tables, batch.views.size() * job_.table_length * float_bytes);
    stream_.finish();
    return filter_->apply(batch);
  }

  [[nodiscard]] std::vector<Index> bad_pixels() const override { return filter_->bad_pixels(); }

 private:
  Stream& stream_;
  CardMemory& memory_;
  const FdkJob& job_;
  std::unique_ptr<RowFilter> filter_;
  Index rows_ = 0;
};

struct StandinSums final : Sums {
  StandinSums(Stream& in_stream, std::unique_ptr<Sums> of_cpu, std::shared_ptr<void> reserved)
      : stream(in_stream), sums(std::move(of_cpu)), room(std::move(reserved)) {}
  StandinSums(const StandinSums&) = delete;
  StandinSums& operator=(const StandinSums&) = delete;
  ~StandinSums() override { stream.finish(); }

  void reset(Range slices) override {
    stream.push([this, slices] { sums->reset(slices); });
  }

  std::string wait() override {
    stream.finish();
    return sums->wait();
  }

  void read(Index slice, std::span<float> out) override { sums->read(slice, out); }

  Stream& stream;
  std::unique_ptr<Sums> sums;
  std::shared_ptr<void> room;
};

class StandinBackprojector final : public Backprojector {
 public:
  StandinBackprojector(Stream& stream, CardMemory& memory, const FdkNeeds& needs,
                       const Capacity& capacity, std::unique_ptr<Backprojector> backprojector)
      : stream_(stream),
        memory_(memory),
        room_(memory.reserve(needs.bytes(capacity, 0))),
        sums_bytes_(needs.bytes_per_slice * capacity.slab_slices),
        backprojector_(std::move(backprojector)) {}

  [[nodiscard]] std::unique_ptr<Sums> make_sums() override {
    return std::make_unique<StandinSums>(stream_, backprojector_->make_sums(),
                                         memory_.reserve(sums_bytes_));
  }

  void add(const Filtered& views, Sums& sums) override {
    stream_.push([&] { backprojector_->add(views, *static_cast<StandinSums&>(sums).sums); });
  }

 private:
  Stream& stream_;
  CardMemory& memory_;
  std::shared_ptr<void> room_;
  Index sums_bytes_;
  std::unique_ptr<Backprojector> backprojector_;
};

class StandinQueue final : public cpu::CpuQueue {
 public:
  explicit StandinQueue(int card) : card_(card), memory_(CardMemory::of(card)) {}
  StandinQueue(const StandinQueue&) = delete;
  StandinQueue& operator=(const StandinQueue&) = delete;
  ~StandinQueue() override { stream_.finish(); }

  [[nodiscard]] std::string device() const override { return fmt::format("standin:{}", card_); }

  [[nodiscard]] Traits traits() const override {
    Traits traits = CpuQueue::traits();
    traits.in_host_memory = false;
    return traits;
  }

  [[nodiscard]] Index free_memory(Index /*enough*/) const override { return memory_.free_bytes(); }

  [[nodiscard]] Memory allocate(Index floats) override {
    Memory memory = memory_.allocate(floats);
    return {memory.release(), [this, free = memory.get_deleter()](float* values) {
              stream_.finish();
              free(values);
            }};
  }

  void copy(const float* from, Index count, float* to) override {
    stream_.finish();
    CpuQueue::copy(from, count, to);
  }

  void finish() override { stream_.finish(); }

  double for_each(Size3 box, const ElementKernel& kernel) override {
    if (!listed_kernels().contains(kernel.name)) throw unlisted_kernel_error(kernel);
    if (kernel.sums) {
      stream_.finish();
      return CpuQueue::for_each(box, kernel);
    }
    std::vector<std::max_align_t> arguments(divide_up(kernel.bytes, sizeof(std::max_align_t)));
    std::memcpy(arguments.data(), kernel.arguments, kernel.bytes);
    stream_.push([this, box, arguments, queued = kernel]() mutable {
      queued.arguments = arguments.data();
      CpuQueue::for_each(box, queued);
    });
    return 0;
  }

  [[nodiscard]] std::unique_ptr<ImageFilter> image_filter(
      Size3 box, std::span<const float> response) override {
    return std::make_unique<StandinImageFilter>(stream_, CpuQueue::image_filter(box, response),
                                                memory_.reserve(ImageFilter::bytes(box)));
  }

  [[nodiscard]] FdkNeeds fdk_needs(const FdkJob& job) const override {
    FdkNeeds needs = CpuQueue::fdk_needs(job);
    needs.in_host_memory = false;
    return needs;
  }

  [[nodiscard]] std::unique_ptr<RowFilter> row_filter(const FdkContext& context) override {
    return std::make_unique<StandinRowFilter>(stream_, memory_, context.job,
                                              CpuQueue::row_filter(context));
  }

  [[nodiscard]] std::unique_ptr<Backprojector> backprojector(const FdkContext& context) override {
    // As on a card, a back-projection that is queued cannot be stopped.
    const FdkContext unstoppable{context.job, context.capacity, context.timeline};
    return std::make_unique<StandinBackprojector>(stream_, memory_, fdk_needs(context.job),
                                                  context.capacity,
                                                  CpuQueue::backprojector(unstoppable));
  }

  void project(const Projection& part, const float* volume, float* views) override {
    queue_projection(part, volume, views,
                     [=, this](const Projection& kept) { CpuQueue::project(kept, volume, views); });
  }

  void project_back(const Projection& part, const float* views, float* volume) override {
    queue_projection(part, volume, views, [=, this](const Projection& kept) {
      CpuQueue::project_back(kept, views, volume);
    });
  }

  void project_planar(const PlanarProjection& planar, const float* volume, float* views) override {
    queue_planar(planar, volume, views, [=, this](const PlanarProjection& kept) {
      CpuQueue::project_planar(kept, volume, views);
    });
  }

  void project_back_planar(const PlanarProjection& planar, const float* views,
                           float* volume) override {
    queue_planar(planar, volume, views, [=, this](const PlanarProjection& kept) {
      CpuQueue::project_back_planar(kept, views, volume);
    });
  }

  bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                float* out) override {
    require_slabs(layers, in, out);
    stream_.finish();
    return CpuQueue::convolve(layers, taps, in, out);
  }

  void median(const Layers& layers, int side, const float* in, float* out) override {
    require_slabs(layers, in, out);
    stream_.push([=, this] { CpuQueue::median(layers, side, in, out); });
  }

  Moments measure(const Selection& selection) override {
    require_floats(selection.values, selection.count);
    stream_.finish();
    return CpuQueue::measure(selection);
  }

  void tally(const Selection& selection, const HistogramBins& bin_of,
             std::span<Index> counts) override {
    require_floats(selection.values, selection.count);
    stream_.finish();
    CpuQueue::tally(selection, bin_of, counts);
  }

  std::vector<double> joint_histogram(const JointSamples& samples) override {
    require_floats(samples.places, samples.count);
    stream_.finish();
    return CpuQueue::joint_histogram(samples);
  }

 private:
  void require_floats(const float* start, Index count) const {
    memory_.require_inside(start, count * float_bytes);
  }

  void require_slabs(const Layers& layers, const float* in, const float* out) const {
    require_floats(in, layers.held.size() * layers.slice());
    require_floats(out, layers.wanted.size() * layers.slice());
  }

  void queue_projection(Projection part, const float* volume, const float* views,
                        const std::function<void(const Projection&)>& work) {
    require_floats(volume, part.grid.voxels());
    require_floats(views, std::ssize(part.views) * part.detector.pixels());
    stream_.push([part, work, poses = std::vector(part.views.begin(), part.views.end())]() mutable {
      part.views = poses;
      work(part);
    });
  }

  void queue_planar(PlanarProjection planar, const float* volume, const float* views,
                    const std::function<void(const PlanarProjection&)>& work) {
    const Projection& part = planar.part;
    require_floats(volume, planar.members * part.grid.voxels());
    require_floats(views, (planar.members - 1) * planar.row_stride +
                              std::ssize(part.views) * part.detector.pixels());
    queue_projection(part, volume, views, [planar, work](const Projection& kept) mutable {
      planar.part = kept;
      work(planar);
    });
  }

  int card_;
  CardMemory& memory_;
  Stream stream_;
};

class StandinDevice final : public Device {
 public:
  explicit StandinDevice(int card) : card_(card) {}

  [[nodiscard]] DeviceInfo info() const override {
    return {.name = fmt::format("standin:{}", card_),
            .description = "a card that the CPU imitates, for tests",
            .memory = card_bytes,
            .kernels = cpu::backprojector_names()};
  }

  [[nodiscard]] std::unique_ptr<Queue> queue(void* /*stream*/) const override {
    return std::make_unique<StandinQueue>(card_);
  }

 private:
  int card_;
};

}  // namespace

Discovery discover() {
  Discovery found;
  for (int card = 0; card < card_count; ++card) {
    found.devices.push_back(std::make_shared<StandinDevice>(card));
  }
  return found;
}

}  // namespace conebeam::standin
