// FDK on the CPU: each batch is filtered and then back-projected, both on all cores.

#include <fmt/format.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <limits>

#include "conebeam/error.hpp"
#include "device/cpu/cpu_queue.hpp"
#include "device/cpu/helical_tile.hpp"
#include "device/cpu/planar_fdk.hpp"
#include "device/cpu/tiled_slab.hpp"

namespace conebeam::cpu {
namespace {

constexpr Index float_bytes = sizeof(float);

struct KernelChoice {
  Target target;
  Path path;
  bool planar = false;  ///< The planar back-projector runs, on views laid out as for Path::general.

  [[nodiscard]] std::string name() const {
    return fmt::format("{}-{}", target.name, to_string(path));
  }
  [[nodiscard]] Index gap() const { return target.gap(path); }
};

/// If the job names only an instruction set, or no kernel, the geometry decides the path.
KernelChoice choose_kernel(const FdkJob& job) {
  for (const Target& target : supported_targets()) {
    if (job.kernel.empty() || job.kernel == target.name) {
      if (suits_planar(job)) return {target, Path::general, true};
      return {target, choose_path(job, target.window_rows)};
    }
    if (const KernelChoice general{target, Path::general}; job.kernel == general.name())
      return general;
  }
  throw InputError(fmt::format("the cpu device has no kernel \"{}\"", job.kernel));
}

class CpuRowFilter final : public RowFilter {
 public:
  CpuRowFilter(const FdkContext& context, const KernelChoice& kernel)
      : context_(context),
        target_(kernel.target),
        tables_(context.job.response),
        filtered_{{},
                  FilteredBatch(context.capacity.batch_views, context.job.filtered_columns,
                                context.capacity.band_rows, kernel.gap())} {}

  void set_band(Band band) override {
    while (std::ssize(scratch_) < tbb::this_task_arena::max_concurrency()) {
      scratch_.push_back(allocate_floats(FilterWork::scratch_floats(context_.job)));
    }
    band_ = std::move(band);
    filtered_.rows = band_.rows;
    filtered_.pixels.reset(band_.rows.size());
    bad_pixels_.assign(band_.rows.size(), 0);
  }

  const Filtered& apply(const Batch& batch) override {
    const FilterWork work{context_.job, tables_, batch, band_, filtered_.pixels, bad_pixels_};
    const Range lines{0, batch.views.size() * work.lines_per_view()};
    const Index bytes = batch.views.size() * band_.rows.size() * context_.job.row_bytes();
    context_.timeline.time(Step::filter, bytes, [&] {
      tbb::parallel_for(Index{0}, divide_up(lines.size(), filter_rows), [&](Index piece) {
        if (context_.stop.stop_requested()) return;
        Buffer& scratch = scratch_.at(tbb::this_task_arena::current_thread_index());
        target_.filter(work, piece_of(lines, filter_rows, piece), scratch.get());
      });
    });
    filtered_.views = batch.views;
    return filtered_;
  }

  [[nodiscard]] std::vector<Index> bad_pixels() const override { return bad_pixels_; }

 private:
  FdkContext context_;
  Target target_;
  FilterTables tables_;
  std::vector<Buffer> scratch_;  ///< One buffer for each thread of the arena.
  Band band_;
  CpuFiltered filtered_;
  std::vector<Index> bad_pixels_;
};

struct CpuSums final : Sums {
  CpuSums(const FdkContext& context, std::string kernel_name)
      : voxels(context.job.size, context.capacity.slab_slices), kernel(std::move(kernel_name)) {}

  void reset(Range slices) override { voxels.reset(slices); }
  std::string wait() override { return kernel; }
  void read(Index slice, std::span<float> out) override { voxels.read(slice, out); }

  TiledSlab voxels;
  std::string kernel;
};

class CpuBackprojector final : public Backprojector {
 public:
  explicit CpuBackprojector(const FdkContext& context)
      : context_(context), kernel_(choose_kernel(context.job)) {}

  [[nodiscard]] std::unique_ptr<Sums> make_sums() override {
    return std::make_unique<CpuSums>(context_, kernel_.name());
  }

  void add(const Filtered& filtered, Sums& sums) override {
    const Range range = filtered.views;
    const FilteredViews views{
        .batch = static_cast<const CpuFiltered&>(filtered).pixels,
        .matrices = std::span(context_.job.matrices).subspan(range.begin, range.size()),
        .first_row = filtered.rows.begin};
    context_.timeline.time(Step::backproject, 0, [&] {
      static_cast<CpuSums&>(sums).voxels.for_each_tile([&](const Box& tile, float* voxels) {
        if (context_.stop.stop_requested()) return;
        if (context_.job.helix) {
          const HelicalTile helix(context_.job, range, tile);
          kernel_.target.backproject_helix(kernel_.path, views, helix, tile, voxels);
        } else {
          kernel_.target.backproject(kernel_.path, views, tile, voxels);
        }
      });
    });
  }

 private:
  FdkContext context_;
  KernelChoice kernel_;
};

}  // namespace

std::vector<std::string> backprojector_names() {
  std::vector<std::string> names;
  for (const Target& target : supported_targets()) {
    names.emplace_back(target.name);
    if (target.window_rows > 0) names.push_back(KernelChoice{target, Path::general}.name());
  }
  return names;
}

FdkNeeds CpuQueue::fdk_needs(const FdkJob& job) const {
  const KernelChoice kernel = choose_kernel(job);
  const Index columns = FilteredBatch::stored_columns(job.filtered_columns);
  if (columns * (job.detector.rows + kernel.gap()) > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(
        fmt::format("filtered views of {} x {} pixels are too large for the cpu device",
                    job.filtered_columns, job.detector.rows));
  }

  // Long batches pass over the volume less often. But the zeros between columns take memory however
  // thin the band is, so wide detectors get shorter batches.
  const Index gap_bytes = float_bytes * columns * (kernel.gap() - 2);
  const Index batch_views = std::clamp<Index>((4 << 20) / (gap_bytes + 1), 16, most_batch_views);
  const Index thread_bytes =
      kernel_stack_bytes + float_bytes * FilterWork::scratch_floats(job) + 2 * page_bytes;
  const FdkNeeds needs{.batch_views = batch_views,
                       .updates_per_s = 2e9 * tbb::this_task_arena::max_concurrency(),
                       .fixed_bytes = float_bytes * kernel.gap() + 6 * page_bytes +
                                      FilterTables::bytes(std::ssize(job.response)) +
                                      thread_bytes * tbb::this_task_arena::max_concurrency(),
                       .bytes_per_band_row = 3 * Index{sizeof(Index)},
                       .bytes_per_batch_row = float_bytes * columns,
                       .bytes_per_batch_view = gap_bytes,
                       .bytes_per_slice = float_bytes * TiledSlab::slice_floats(job.size)};
  return kernel.planar ? with_planar_needs(needs, job, kernel.target) : needs;
}

std::unique_ptr<RowFilter> CpuQueue::row_filter(const FdkContext& context) {
  return std::make_unique<CpuRowFilter>(context, choose_kernel(context.job));
}

std::unique_ptr<Backprojector> CpuQueue::backprojector(const FdkContext& context) {
  if (const KernelChoice kernel = choose_kernel(context.job); kernel.planar) {
    return make_planar_backprojector(context, kernel.target);
  }
  return std::make_unique<CpuBackprojector>(context);
}

}  // namespace conebeam::cpu
