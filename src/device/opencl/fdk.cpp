// FDK through OpenCL. A separate thread submits the back-projection, a few launches at a time,
// while the next batch is uploaded. Filtering (with its uploads), back-projection and downloads
// each have a command queue. The host waits for a buffer's commands to complete before another
// queue touches that buffer.

#include "device/opencl/fdk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <optional>
#include <utility>

#include "conebeam/error.hpp"
#include "device/opencl/backprojector.hpp"
#include "device/opencl/filter.hpp"

namespace conebeam::opencl {
namespace {

/// Why the texture kernel cannot serve, or null if it can.
const char* texture_obstacle(const FdkJob& job, const Card& card) {
  if (!card.has_float_images()) return "the device has no images of floats";
  const Size3 largest = card.limits().image;
  const bool fits = job.filtered_columns <= largest[0] && job.detector.rows <= largest[1];
  return fits ? nullptr : "the views are too large";
}

bool uses_texture(const FdkJob& job, const Card& card) {
  if (job.kernel.empty()) {
    // Only a GPU interpolates in hardware.
    return job.precision == Precision::fast && card.limits().gpu &&
           texture_obstacle(job, card) == nullptr;
  }
  if (job.kernel != texture_kernel) return false;
  if (const char* why = texture_obstacle(job, card)) {
    throw InputError(fmt::format("the kernel '{}' cannot serve this job: {}", job.kernel, why));
  }
  return true;
}

Variant variant_for(const FdkJob& job, const Card& card) {
  return {uses_texture(job, card), BatchFilter::fits_local_memory(job, card.limits()),
          job.corrections.active != 0};
}

Index table_bytes(const FdkJob& job) { return job.table_length * float_bytes; }
Index slice_bytes(const FdkJob& job) { return job.slice_voxels() * float_bytes; }

/// The bytes of one filtered row. No row of raw samples is longer.
Index filtered_row_bytes(const FdkJob& job, Variant variant) {
  // Drivers pad images to whole blocks, by an amount that they do not publish.
  return variant.texture ? round_up(job.filtered_columns, 64) * 6
                         : job.filtered_columns * float_bytes;
}

/// The slices in one buffer of a slab: whole tiles, if there is room for any.
Index slices_that_fit(const FdkJob& job, const Limits& limits) {
  const Index slices = limits.buffer_bytes / slice_bytes(job);
  return slices > tile_depth ? slices - slices % tile_depth : slices;
}

/// A command queue whose times are recorded on the host's clock.
class TimedQueue : public Queue {
 public:
  TimedQueue(const Card& card, Timeline& timeline)
      : Queue(card.context(), card.id()),
        timeline_(timeline),
        epoch_(write(make_buffer(card.context(), 4), 0, std::array<std::byte, 4>{}).end),
        epoch_time_(Timeline::Clock::now()) {}

  void record(Step step, TimeSpan period, Index bytes) const {
    if (period.end == 0) return;  // The work was cancelled before it began.
    const auto on_host = [&](cl_ulong time) {
      return epoch_time_ + std::chrono::nanoseconds(Index(time - epoch_));
    };
    timeline_.record({step, on_host(period.begin), on_host(period.end), bytes});
  }

 private:
  Timeline& timeline_;
  cl_ulong epoch_;  ///< Ties the device's clock to the host's.
  Timeline::Clock::time_point epoch_time_;
};

struct OpenClFiltered : Filtered {
  Memory pixels;
  mutable std::shared_future<void> in_use;  ///< The back-projection that is reading the pixels.
};

class OpenClRowFilter final : public RowFilter {
 public:
  OpenClRowFilter(const FdkContext& context, const Card& card, Variant variant)
      : job_(context.job),
        capacity_(context.capacity),
        queue_(card, context.timeline),
        filter_(context, card, variant, queue_) {
    const auto [slices, rows, views] = capacity_;
    const auto buffer = [&](Index bytes) { return make_buffer(card.context(), bytes); };
    raw_ = {.samples = buffer(views * rows * job_.row_bytes()),
            .tables = buffer(views * table_bytes(job_)),
            .dark = buffer(rows * job_.detector.columns * float_bytes),
            .gain = buffer(rows * job_.detector.columns * float_bytes)};
    filtered_.pixels = variant.texture
                           ? card.make_float_images({job_.filtered_columns, rows, views})
                           : buffer(views * rows * filtered_row_bytes(job_, variant));
    if (variant.texture) clear_rows_ = card.kernel(variant, "clear_rows");
  }

  void set_band(Band band) override {
    filtered_.rows = band.rows;
    is_new_band_ = true;
    bad_pixels_.assign(band.rows.size(), 0);
    raw_.has_dark = !band.dark.empty();
    raw_.has_gain = !band.gain.empty();
    if (raw_.has_dark) queue_.write(raw_.dark, 0, std::as_bytes(std::span(band.dark)));
    if (raw_.has_gain) queue_.write(raw_.gain, 0, std::as_bytes(std::span(band.gain)));
  }

  const Filtered& apply(const Batch& batch) override {
    const Index views = batch.views.size();
    const Index rows = filtered_.rows.size();
    const Index bytes = views * rows * job_.row_bytes();
    queue_.write(raw_.tables, 0, std::as_bytes(std::span(batch.tables, views * job_.table_length)));
    queue_.record(Step::upload, queue_.write(raw_.samples, 0, std::span(batch.samples, bytes)),
                  bytes);

    if (filtered_.in_use.valid()) filtered_.in_use.get();
    filtered_.views = batch.views;
    if (clear_rows_ && std::exchange(is_new_band_, false) && rows < capacity_.band_rows) {
      clear_rows_->launch(queue_, {capacity_.band_rows - rows, capacity_.batch_views},
                          clear_rows_->max_items(), filtered_.pixels,
                          int2(job_.filtered_columns, rows));
    }
    const FilteredBatch out{filtered_.pixels, batch.views, filtered_.rows};
    queue_.record(Step::filter, filter_.apply(raw_, out, bad_pixels_), bytes);
    return filtered_;
  }

  [[nodiscard]] std::vector<Index> bad_pixels() const override { return bad_pixels_; }

 private:
  const FdkJob& job_;
  Capacity capacity_;
  TimedQueue queue_;
  BatchFilter filter_;
  RawBatch raw_;
  OpenClFiltered filtered_;
  std::optional<Kernel> clear_rows_;
  bool is_new_band_ = false;
  std::vector<Index> bad_pixels_;
};

struct OpenClSums final : Sums {
  OpenClSums(const FdkContext& context, const Card& card, Variant variant)
      : kernel(variant.texture ? texture_kernel : direct_kernel),
        part_slices(slices_that_fit(context.job, card.limits())),
        downloads(card, context.timeline) {
    for_each_piece({0, context.capacity.slab_slices}, part_slices, [&](Range some) {
      parts.push_back(make_buffer(card.context(), some.size() * slice_bytes(context.job)));
    });
  }

  OpenClSums(const OpenClSums&) = delete;
  OpenClSums& operator=(const OpenClSums&) = delete;

  ~OpenClSums() override {
    if (summing.valid()) summing.wait();
  }

  /// Nothing is cleared, because the first batch overwrites the voxels.
  void reset(Range wanted) override {
    slices = wanted;
    is_empty = true;
  }

  std::string wait() override {
    summing.get();
    return kernel;
  }

  void read(Index slice, std::span<float> out) override {
    const auto bytes = Index(out.size_bytes());
    const TimeSpan period = downloads.read(parts[slice / part_slices], slice % part_slices * bytes,
                                           std::as_writable_bytes(out));
    downloads.record(Step::download, period, bytes);
  }

  const char* kernel;
  Index part_slices;
  TimedQueue downloads;
  std::vector<Memory> parts;  ///< Each buffer but the last holds `part_slices` slices.
  Range slices;
  bool is_empty = true;
  std::shared_future<void> summing;  ///< The latest batch's back-projection.
};

class OpenClBackprojector final : public Backprojector {
 public:
  OpenClBackprojector(const FdkContext& context, const Card& card, Variant variant)
      : context_(context),
        card_(card),
        variant_(variant),
        queue_(card, context.timeline),
        kernel_(context, card, variant, queue_) {}

  [[nodiscard]] std::unique_ptr<Sums> make_sums() override {
    return std::make_unique<OpenClSums>(context_, card_, variant_);
  }

  void add(const Filtered& views, Sums& to) override {
    const auto& filtered = static_cast<const OpenClFiltered&>(views);
    auto& sums = static_cast<OpenClSums&>(to);
    const FilteredBatch batch{filtered.pixels, views.views, views.rows};
    const bool is_first = std::exchange(sums.is_empty, false);
    filtered.in_use = sums.summing = std::async(std::launch::async, [this, batch, is_first, &sums] {
      auto part = sums.parts.begin();
      for_each_piece(sums.slices, sums.part_slices, [&](Range slices) {
        queue_.record(Step::backproject, kernel_.add(batch, *part++, slices, is_first), 0);
      });
    });
    // A stop request interrupts launches, but must not cut a slab short once its last add() has
    // returned. So a slab's last add() waits here. On a helix, any batch may be a slab's last.
    const FdkJob& job = context_.job;
    if (job.helix || views.views.end == std::ssize(job.matrices)) sums.summing.get();
  }

 private:
  FdkContext context_;
  const Card& card_;
  Variant variant_;
  TimedQueue queue_;
  BackprojectionKernel kernel_;
};

}  // namespace

FdkNeeds needs_of(const FdkJob& job, const Card& card) {
  const Limits& limits = card.limits();
  const Variant variant = variant_for(job, card);
  const Index view_bytes =
      std::max(job.detector.rows * filtered_row_bytes(job, variant), table_bytes(job));
  if (const Index largest = std::max(slice_bytes(job), view_bytes); largest > limits.buffer_bytes) {
    throw InputError(fmt::format("one slice or view takes {} MiB, and a buffer of {} holds {} MiB",
                                 divide_up(largest, 1 << 20), limits.model,
                                 limits.buffer_bytes >> 20));
  }
  const Index batch_views = std::min({max_batch_views, limits.buffer_bytes / view_bytes,
                                      variant.texture ? limits.image[2] : max_batch_views});
  const double updates_per_unit = !limits.gpu ? 5e7 : limits.in_host_memory ? 2e8 : 3e9;
  return {.in_host_memory = limits.in_host_memory,
          .batch_views = batch_views,
          .slice_multiple = tile_depth,
          .updates_per_s = double(limits.compute_units) * updates_per_unit,
          .fixed_bytes = BatchFilter::fixed_bytes(job, limits) +
                         BackprojectionKernel::fixed_bytes(job) + batch_views * table_bytes(job),
          .bytes_per_band_row = 2 * job.detector.columns * float_bytes + Index{sizeof(cl_uint)},
          .bytes_per_batch_row = job.row_bytes() + filtered_row_bytes(job, variant),
          .bytes_per_slice = slice_bytes(job)};
}

std::unique_ptr<RowFilter> make_row_filter(const FdkContext& context, const Card& card) {
  return std::make_unique<OpenClRowFilter>(context, card, variant_for(context.job, card));
}

std::unique_ptr<Backprojector> make_backprojector(const FdkContext& context, const Card& card) {
  return std::make_unique<OpenClBackprojector>(context, card, variant_for(context.job, card));
}

}  // namespace conebeam::opencl
