#include "device/cuda/cuda_queue.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "conebeam/error.hpp"
#include "device/cuda/element_kernels.hpp"
#include "device/cuda/fdk.hpp"
#include "device/cuda/image_filter.hpp"
#include "device/cuda/pinned.hpp"
#include "device/cuda/planar_projectors.hpp"
#include "device/cuda/projectors.hpp"
#include "device/cuda/slabs.hpp"

namespace conebeam::cuda {
namespace {

class CudaQueue final : public Queue {
 public:
  CudaQueue(const Card& card, cudaMemPool_t pool, cudaStream_t stream)
      : card_(card), pool_(pool), stream_(stream) {}

  explicit CudaQueue(const Card& card)
      : card_(card), own_stream_(make_stream()), stream_(own_stream_.get()) {}

  [[nodiscard]] std::string device() const override {
    return "cuda:" + std::to_string(card_.index);
  }

  [[nodiscard]] Traits traits() const override {
    return {.in_host_memory = false,
            .samples_per_piece = card_.multiprocessors * (card_.watchdog ? 1e8 : 1e9),
            .voxels_per_piece = card_.watchdog ? 0x1p26 : 0x1p33,
            .most_floats = Index{1} << 28};
  }

  [[nodiscard]] Index free_memory(Index enough) const override {
    const Index spare = spare_in_pool();
    if (spare >= enough) return spare;
    select();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "querying the card");
    return Index(free) + spare;
  }

  [[nodiscard]] Index least_scratch_bytes(Size3 size, Detector detector) const override {
    return Projectors::least_scratch_bytes(size, detector);
  }

  [[nodiscard]] Memory allocate(Index floats) override {
    select();
    if (pool_ == nullptr) {
      // cudaFree waits for the card, so the work that is queued keeps its memory.
      return {make_array<float>(floats).release(), [](float* used) { cudaFree(used); }};
    }
    float* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, floats * sizeof(float), pool_, stream_),
          "allocating device memory");
    return {memory, [this](float* used) {
              cudaSetDevice(card_.index);
              cudaFreeAsync(used, stream_);
            }};
  }

  void copy(const float* from, Index count, float* to) override {
    select();
    cuda::copy(from, count, to, stream_);
    cuda::finish(stream_);
  }

  [[nodiscard]] HostBuffer allocate_on_host(Index bytes) override {
    select();
    return allocate_pinned(bytes);
  }

  void transfer(const Transfer& what) override {
    select();
    for (Index k = 0; k < what.pieces; ++k) {
      cuda::copy(static_cast<const std::byte*>(what.from) + k * what.stride, what.bytes,
                 static_cast<std::byte*>(what.to) + k * what.bytes, cudaStreamPerThread);
    }
    cuda::finish(cudaStreamPerThread);
  }

  double for_each(Size3 box, const ElementKernel& kernel) override {
    const auto entry = launchers().find(kernel.name);
    if (entry == launchers().end()) throw unlisted_kernel_error(kernel);
    const Launcher launch = entry->second;
    select();
    if (!kernel.sums) {
      launch(kernel.arguments, box, nullptr, stream_);
      return 0;
    }
    const auto sums = fetch<double>(
        element_blocks(box), [&](double* to) { launch(kernel.arguments, box, to, stream_); });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  [[nodiscard]] std::unique_ptr<ImageFilter> image_filter(
      Size3 box, std::span<const float> response) override {
    select();
    return make_image_filter(box, response, stream_);
  }

  [[nodiscard]] FdkNeeds fdk_needs(const FdkJob& job) const override {
    return needs_of(job, card_);
  }

  [[nodiscard]] std::unique_ptr<RowFilter> row_filter(const FdkContext& context) override {
    return make_row_filter(context, card_, stream_);
  }

  [[nodiscard]] std::unique_ptr<Backprojector> backprojector(const FdkContext& context) override {
    return make_backprojector(context, card_, stream_);
  }

  void project(const Projection& part, const float* volume, float* views) override {
    select();
    Projectors{*this, card_, stream_}.project(part, volume, views);
  }

  void project_back(const Projection& part, const float* views, float* volume) override {
    select();
    Projectors{*this, card_, stream_}.project_back(part, views, volume);
  }

  void project_planar(const PlanarProjection& problem, const float* volume, float* views) override {
    select();
    if (card_.async_copy && planar::project(*this, stream_, problem, volume, views)) return;
    Queue::project_planar(problem, volume, views);
  }

  void project_back_planar(const PlanarProjection& problem, const float* views,
                           float* volume) override {
    select();
    if (card_.async_copy && planar::project_back(*this, stream_, problem, views, volume)) return;
    Queue::project_back_planar(problem, views, volume);
  }

  [[nodiscard]] Index useful_planar_bytes(Size3 volume, Size3 views) const override {
    return card_.async_copy ? planar::useful_bytes(volume, views) : 0;
  }

  bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                float* out) override {
    std::vector<float> weights;
    std::array<Index, 3> starts{};
    for (int a = 0; a < 3; ++a) {
      starts[a] = std::ssize(weights);
      if (taps[a].is_mean()) continue;
      weights.resize(starts[a] + round_up(taps[a].count() + 3 * run_length, 4));
      std::ranges::copy(taps[a].weights, &weights[starts[a] + run_length]);
    }
    const Memory scratch = allocate(layers.wanted.size() * layers.slice());
    const Memory table = weights.empty() ? nullptr : allocate(std::ssize(weights));
    cuda::copy(weights.data(), std::ssize(weights), table.get(), stream_);
    const auto on_card = [&](int a) {
      return CardTaps{taps[a].radius, taps[a].is_mean() ? nullptr : &table[starts[a]]};
    };
    return fetch<int>(1, [&](int* any_non_finite) {
             clear(any_non_finite, 1, stream_);
             cuda::convolve(layers, {on_card(0), on_card(1), on_card(2)}, in, scratch.get(), out,
                            any_non_finite, stream_);
           })[0] == 0;
  }

  [[nodiscard]] MemoryUse convolution_scratch(Index bytes) const override {
    return {.device = bytes};
  }

  void median(const Layers& layers, int side, const float* in, float* out) override {
    select();
    cuda::median(layers, side, in, out, stream_);
  }

  Moments measure(const Selection& selection) override {
    const int blocks = 4 * card_.multiprocessors;
    Moments all;
    for (const Moments& part : fetch<Moments>(
             blocks, [&](Moments* to) { cuda::measure(selection, blocks, to, stream_); })) {
      all += part;
    }
    return all;
  }

  void tally(const Selection& selection, const HistogramBins& bin_of,
             std::span<Index> counts) override {
    const auto more = fetch<Count>(std::ssize(counts), [&](Count* to) {
      clear(to, std::ssize(counts), stream_);
      cuda::tally(selection, bin_of, to, stream_);
    });
    std::ranges::transform(counts, more, counts.begin(), std::plus());
  }

  std::vector<double> joint_histogram(const JointSamples& samples) override {
    const auto counts = fetch<Count>(samples.entries(), [&](Count* to) {
      clear(to, samples.entries(), stream_);
      cuda::tally(samples, to, stream_);
    });
    std::vector<double> joint(counts.size());
    std::ranges::transform(counts, joint.begin(),
                           [](Count count) { return double(count) / joint_unit; });
    return joint;
  }

  void finish() override {
    select();
    cuda::finish(stream_);
  }

 private:
  void select() const { cuda::select(card_.index); }

  /// The bytes that the pool has reserved but not handed out.
  [[nodiscard]] Index spare_in_pool() const {
    if (pool_ == nullptr) return 0;
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved), "querying");
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used), "querying");
    return Index(reserved - used);
  }

  /// Calls launch() with a new array of `count` values on the card, waits, and returns the array's
  /// contents.
  template <class T, class Launch>
  std::vector<T> fetch(Index count, const Launch& launch) {
    const Memory memory = allocate(count * Index{sizeof(T) / sizeof(float)});
    auto* on_card = reinterpret_cast<T*>(memory.get());
    launch(on_card);
    std::vector<T> values(count);
    cuda::copy(on_card, count, values.data(), stream_);
    cuda::finish(stream_);
    return values;
  }

  Card card_;
  cudaMemPool_t pool_ = nullptr;  ///< Null for a private queue, or a card without pools.
  Stream own_stream_;
  cudaStream_t stream_;
};

}  // namespace

Pool::Pool(const Card& card) : card_(card.index) {
  const cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned,
                                    .location = {cudaMemLocationTypeDevice, card.index}};
  cudaMemPool_t handle = nullptr;
  check(cudaMemPoolCreate(&handle, &properties), "creating a memory pool");
  handle_.reset(handle);
  std::uint64_t kept = std::uint64_t{3} << 29;
  check(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &kept), "sizing a pool");
}

Pool::~Pool() {
  std::uint64_t most_used = 0;
  cudaMemPoolGetAttribute(get(), cudaMemPoolAttrUsedMemHigh, &most_used);
  if (most_used == 0) return;
  int current = card_;
  cudaGetDevice(&current);
  cudaSetDevice(card_);
  cudaDeviceSynchronize();
  cudaSetDevice(current);
}

std::unique_ptr<Queue> make_queue(const Card& card, cudaMemPool_t pool, cudaStream_t stream) {
  return std::make_unique<CudaQueue>(card, pool, stream);
}

std::unique_ptr<Queue> make_private_queue(const Card& card) {
  return std::make_unique<CudaQueue>(card);
}

}  // namespace conebeam::cuda
