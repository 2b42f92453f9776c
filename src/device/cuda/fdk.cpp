// FDK on a card. The host waits for each batch to be filtered, but not for its back-projection, so
// the next batch arrives while that kernel runs.

#include "device/cuda/fdk.hpp"

#include <algorithm>

#include "device/cuda/event_timer.hpp"
#include "device/cuda/filter.hpp"

namespace conebeam::cuda {
namespace {

constexpr Index float_bytes = sizeof(float);

struct CudaFiltered : Filtered {
  DeviceArray<float> pixels;  ///< [view][row][column].
  Magnitudes magnitudes{};
};

class CudaRowFilter final : public RowFilter {
 public:
  CudaRowFilter(const FdkContext& context, const Card& card, cudaStream_t stream)
      : job_(context.job),
        card_(card.index),
        stream_(stream),
        dark_(make_array<float>(context.capacity.band_rows * job_.detector.columns)),
        gain_(make_array<float>(context.capacity.band_rows * job_.detector.columns)),
        bad_pixels_(make_array<Count>(context.capacity.band_rows)),
        filtered_{{},
                  make_array<float>(context.capacity.batch_views * context.capacity.band_rows *
                                    job_.filtered_columns)},
        filter_(job_, context.capacity, stream),
        timer_(context.timeline, stream) {}

  void set_band(Band band) override {
    select(card_);
    filtered_.rows = band.rows;
    has_dark_ = !band.dark.empty();
    has_gain_ = !band.gain.empty();
    clear(bad_pixels_.get(), band.rows.size(), stream_);
    // The copies use another stream, so that they do not wait for the previous slab's
    // back-projection.
    copy(band.dark.data(), std::ssize(band.dark), dark_.get(), cudaStreamPerThread);
    copy(band.gain.data(), std::ssize(band.gain), gain_.get(), cudaStreamPerThread);
    finish(cudaStreamPerThread);
  }

  const Filtered& apply(const Batch& batch) override {
    select(card_);
    const Index bytes = batch.views.size() * filtered_.rows.size() * job_.row_bytes();
    timer_.record(timer_.bracket(Step::filter, bytes, stream_, [&] {
      filter_.apply({batch.views, filtered_.rows, batch.samples, batch.tables,
                     has_dark_ ? dark_.get() : nullptr, has_gain_ ? gain_.get() : nullptr},
                    filtered_.pixels.get(), bad_pixels_.get());
    }));
    filtered_.views = batch.views;
    filtered_.magnitudes = filter_.magnitudes();
    return filtered_;
  }

  [[nodiscard]] std::vector<Index> bad_pixels() const override {
    select(card_);
    std::vector<Count> counts(filtered_.rows.size());
    copy(bad_pixels_.get(), std::ssize(counts), counts.data(), cudaStreamPerThread);
    finish(cudaStreamPerThread);
    return {counts.begin(), counts.end()};
  }

 private:
  const FdkJob& job_;
  int card_;
  cudaStream_t stream_;
  DeviceArray<float> dark_;
  DeviceArray<float> gain_;
  bool has_dark_ = false;
  bool has_gain_ = false;
  DeviceArray<Count> bad_pixels_;
  CudaFiltered filtered_;
  BatchFilter filter_;
  EventTimer timer_;
};

struct CudaSums final : Sums {
  CudaSums(const FdkContext& context, int on_card, cudaStream_t in_stream, const EventTimer& by)
      : card(on_card),
        stream(in_stream),
        timer(by),
        slice_voxels(context.job.slice_voxels()),
        voxels(make_array<float>(context.capacity.slab_slices * slice_voxels)) {}

  void reset(Range wanted) override {
    select(card);
    slices = wanted;
    launches.clear();
    kernel.clear();
    clear(voxels.get(), slices.size() * slice_voxels, stream);
  }

  std::string wait() override {
    select(card);
    for (const EventTimer::Interval& launch : launches) timer.record(launch);
    return kernel;
  }

  void read(Index slice, std::span<float> out) override {
    select(card);
    timer.record(timer.bracket(Step::download, Index(out.size_bytes()), cudaStreamPerThread, [&] {
      copy(voxels.get() + slice * slice_voxels, slice_voxels, out.data(), cudaStreamPerThread);
    }));
  }

  int card;
  cudaStream_t stream;
  const EventTimer& timer;
  Index slice_voxels;
  DeviceArray<float> voxels;  ///< [z][y][x].
  Range slices;
  std::vector<EventTimer::Interval> launches;
  std::string kernel;
};

class CudaBackprojector final : public Backprojector {
 public:
  CudaBackprojector(const FdkContext& context, const Card& card, cudaStream_t stream)
      : context_(context),
        card_(card),
        stream_(stream),
        choice_(choose_kernel(context.job, card)),
        matrices_(make_array<ProjectionMatrix>(std::ssize(context.job.matrices))),
        kernel_(choice_.make(context.job, context.capacity, stream)),
        fallback_(make_direct_kernel(stream)),
        timer_(context.timeline, stream) {
    copy(context.job.matrices.data(), std::ssize(context.job.matrices), matrices_.get(), stream);
    if (const auto& helix = context.job.helix) {
      helix_ = make_array<HelicalView>(std::ssize(helix->views));
      copy(helix->views.data(), std::ssize(helix->views), helix_.get(), stream);
    }
  }

  CudaBackprojector(const CudaBackprojector&) = delete;
  CudaBackprojector& operator=(const CudaBackprojector&) = delete;

  ~CudaBackprojector() override {
    cudaSetDevice(card_.index);
    cudaStreamSynchronize(stream_);
  }

  [[nodiscard]] std::unique_ptr<Sums> make_sums() override {
    select(card_.index);
    return std::make_unique<CudaSums>(context_, card_.index, stream_, timer_);
  }

  void add(const Filtered& views, Sums& to) override {
    select(card_.index);
    const auto& filtered = static_cast<const CudaFiltered&>(views);
    auto& sums = static_cast<CudaSums&>(to);
    const bool fall_back = choice_.uses_halves() && filtered.magnitudes.too_wide_for_halves;
    BackprojectionKernel& kernel = fall_back ? *fallback_ : *kernel_;
    if (fall_back || sums.kernel.empty()) sums.kernel = fall_back ? direct_kernel : choice_.name;

    // The fallback takes fewer views at once than the planar kernel.
    for_each_piece(views.views, fall_back ? max_batch_views : views.views.size(),
                   [&](Range some) { launch(kernel, part_of(filtered, some), sums); });
  }

 private:
  [[nodiscard]] FilteredBatch part_of(const CudaFiltered& filtered, Range views) const {
    const Index columns = context_.job.filtered_columns;
    const auto& helix = context_.job.helix;
    const Index skipped = (views.begin - filtered.views.begin) * filtered.rows.size() * columns;
    return {.pixels = filtered.pixels.get() + skipped,
            .matrices = matrices_.get() + views.begin,
            .first_view = int(views.begin),
            .views = int(views.size()),
            .first_row = int(filtered.rows.begin),
            .rows = int(filtered.rows.size()),
            .columns = int(columns),
            .peak = filtered.magnitudes.peak,
            .helix = helix ? helix_.get() + views.begin : nullptr,
            .window = helix ? helix->window : HelicalWindow{}};
  }

  void launch(BackprojectionKernel& kernel, const FilteredBatch& batch, CudaSums& sums) {
    const FdkJob& job = context_.job;
    sums.launches.push_back(
        timer_.bracket(Step::filter, 0, stream_, [&] { kernel.prepare(batch); }));
    sums.launches.push_back(timer_.bracket(Step::backproject, 0, stream_, [&] {
      for_each_piece(sums.slices, launch_slices(batch.views), [&](Range slices) {
        const Index done = slices.begin - sums.slices.begin;
        kernel.add(batch, {.voxels = sums.voxels.get() + done * job.slice_voxels(),
                           .width = int(job.size[0]),
                           .height = int(job.size[1]),
                           .first_slice = int(slices.begin),
                           .slices = int(slices.size()),
                           .wanted = job.wanted});
      });
    }));
  }

  /// The slices in one launch. Under a display watchdog, a launch is kept to about ten
  /// milliseconds, but it always takes at least one layer of tiles.
  [[nodiscard]] Index launch_slices(Index views) const {
    if (!card_.watchdog) return context_.capacity.slab_slices;
    const Index updates = card_.multiprocessors * (Index{1} << 26);
    return round_up(divide_up(updates, context_.job.slice_voxels() * views),
                    choice_.slice_multiple());
  }

  FdkContext context_;
  Card card_;
  cudaStream_t stream_;
  KernelChoice choice_;
  DeviceArray<ProjectionMatrix> matrices_;
  DeviceArray<HelicalView> helix_;
  std::unique_ptr<BackprojectionKernel> kernel_;
  std::unique_ptr<BackprojectionKernel> fallback_;
  EventTimer timer_;
};

}  // namespace

FdkNeeds needs_of(const FdkJob& job, const Card& card) {
  const KernelChoice kernel = choose_kernel(job, card);
  const double updates_per_s = kernel.planar ? 150e9 : kernel.tiled ? 15e9 : 6e9;
  const std::size_t view_bytes = sizeof(ProjectionMatrix) +
                                 (kernel.planar ? sizeof(PlanarView) : 0) +
                                 (job.helix ? sizeof(HelicalView) : 0);
  return {.in_host_memory = false,
          .batch_views = kernel.batch_views(),
          .slice_multiple = kernel.slice_multiple(),
          .updates_per_s = card.multiprocessors * updates_per_s,
          .fixed_bytes = BatchFilter::fixed_bytes(job) + Index(job.matrices.size() * view_bytes),
          .bytes_per_band_row = 2 * job.detector.columns * float_bytes + Index{sizeof(Count)},
          .bytes_per_batch_row = job.filtered_columns * float_bytes +
                                 BatchFilter::bytes_per_batch_row(job) +
                                 kernel.bytes_per_batch_row(job.filtered_columns),
          .bytes_per_batch_view = kernel.bytes_per_batch_view(job),
          .bytes_per_slice = job.slice_voxels() * float_bytes};
}

std::unique_ptr<RowFilter> make_row_filter(const FdkContext& context, const Card& card,
                                           cudaStream_t stream) {
  select(card.index);
  return std::make_unique<CudaRowFilter>(context, card, stream);
}

std::unique_ptr<Backprojector> make_backprojector(const FdkContext& context, const Card& card,
                                                  cudaStream_t stream) {
  select(card.index);
  return std::make_unique<CudaBackprojector>(context, card, stream);
}

}  // namespace conebeam::cuda
