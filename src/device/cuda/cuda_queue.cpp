#include "device/cuda/cuda_queue.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "conebeam/error.hpp"
#include "device/cuda/element_kernels.hpp"
#include "device/cuda/fdk.hpp"
#include "device/cuda/image_filter.hpp"
#include "device/cuda/joseph.hpp"
#include "device/cuda/pinned.hpp"
#include "device/cuda/planar_projectors.hpp"
#include "device/cuda/slabs.hpp"

namespace conebeam::cuda {
namespace {

/// Passes that are on the card at once.
constexpr Index table_passes = 1024;
static_assert(table_passes <= joseph::most_passes);
constexpr Index table_bytes = table_passes * sizeof(RayPass);

joseph::Layout layout_along(int axis, Size3 size, Detector detector) {
  const Size3 strides{1, size[0], size[0] * size[1]};
  joseph::Layout layout{.columns = int(detector.columns), .rows = int(detector.rows)};
  for (int k = 0; const int a : {axis, first_across(axis), second_across(axis)}) {
    layout.size[k] = int(size[a]);
    layout.strides[k++] = int(strides[a]);
  }
  return layout;
}

/// Whether, everywhere in the grid, the rays of a row that touch a pillar are few and nearly level.
bool suits_rows(const RayPass& pass, const joseph::Layout& layout) {
  if (pass.axis == 2 || pass.planes.size() < layout.size[0]) return false;
  for (int corner = 0; corner < 8; ++corner) {
    const auto at = [&](int k) {
      return (corner >> k & 1 ? 0.5F : -0.5F) * float(layout.size[k] + 1);
    };
    const float depth = pass.to_depth(at(0), at(1), at(2));
    if (!(depth > 0)) return false;
    // A step of one column moves the ray by these, over D, in the corner's plane.
    const auto per_column = [&](int k) {
      return std::abs(pass.offsets[k].per_column + at(0) * pass.slopes[k].per_column -
                      at(k + 1) * pass.along.per_column);
    };
    const float d = pass.along(pass.to_column(at(0), at(1), at(2)) / depth,
                               pass.to_row(at(0), at(1), at(2)) / depth);
    const float least_step = per_column(0) - std::abs(pass.along.per_column);
    if (!(d > 0 && 2.1F * d < joseph::widest_tent * least_step &&
          per_column(1) < 0.4F * least_step)) {
      return false;
    }
  }
  return true;
}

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
    Index most = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const joseph::Layout layout = layout_along(axis, size, detector);
      most = std::max({most, 2 * plane_pairs(layout), weighted_floats(layout)});
    }
    return table_bytes + most * Index{sizeof(float)};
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
    if (entry == launchers().end()) throw unlisted(kernel);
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
    for (int axis = 0; axis < 3; ++axis) {
      const std::vector<RayPass> passes = passes_along(axis, part);
      if (passes.empty()) continue;
      const joseph::Layout layout = layout_along(axis, part.grid.size, part.detector);
      constexpr Index cached_planes = 128;
      const Index floats = 2 * plane_pairs(layout);
      const Index planes = fitting(part, floats, std::min(cached_planes, part.grid.size[axis]));
      const Memory scratch = allocate(planes * floats);
      with_tables(passes, table_passes, [&](joseph::Passes table) {
        for_each_piece({0, part.grid.size[axis]}, planes, [&](Range some) {
          joseph::project(layout, table, some, volume, reinterpret_cast<float2*>(scratch.get()),
                          views, stream_);
        });
      });
    }
  }

  void project_back(const Projection& part, const float* views, float* volume) override {
    select();
    for (int axis = 0; axis < 3; ++axis) {
      std::vector<RayPass> passes = passes_along(axis, part);
      if (passes.empty()) continue;
      const joseph::Layout layout = layout_along(axis, part.grid.size, part.detector);
      const Index floats = weighted_floats(layout);
      const Index batch = fitting(part, floats, std::min(table_passes, std::ssize(passes)));
      const Memory scratch = allocate(batch * floats);
      const auto others = std::ranges::stable_partition(
          passes, [&](const RayPass& pass) { return suits_rows(pass, layout); });
      for (const bool by_rows : {true, false}) {
        const auto kind = by_rows ? std::span(passes.begin(), others.begin()) : std::span(others);
        with_tables(kind, batch, [&](joseph::Passes table) {
          joseph::project_back(layout, table, by_rows, views, scratch.get(), volume, stream_);
        });
      }
    }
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
    return fetch<int>(1, [&](int* faults) {
             clear(faults, 1, stream_);
             cuda::convolve(layers, {on_card(0), on_card(1), on_card(2)}, in, scratch.get(), out,
                            faults, stream_);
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

  /// What the pool holds that nobody is using.
  [[nodiscard]] Index spare_in_pool() const {
    if (pool_ == nullptr) return 0;
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved), "querying");
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used), "querying");
    return Index(reserved - used);
  }

  /// Waits for what some launches leave in an array on the card.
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

  /// How many things of some size fit in the scratch memory, up to the number that is wanted.
  static Index fitting(const Projection& part, Index floats, Index wanted) {
    return std::clamp<Index>((part.scratch_bytes - table_bytes) / (floats * Index{sizeof(float)}),
                             1, wanted);
  }

  /// Puts the passes on the card, so many at a time.
  template <class Launch>
  void with_tables(std::span<const RayPass> passes, Index batch, const Launch& launch) {
    for_each_piece({0, std::ssize(passes)}, batch, [&](Range some) {
      const Memory memory = allocate(some.size() * Index{sizeof(RayPass) / sizeof(float)});
      auto* table = reinterpret_cast<RayPass*>(memory.get());
      // The driver has taken its own copy of pageable memory by the time that this returns.
      cuda::copy(&passes[some.begin], some.size(), table, stream_);
      launch(joseph::Passes{table, int(some.size())});
    });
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
