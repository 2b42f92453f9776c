#include "fbp/fdk_task.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>

#include "geometry/footprint.hpp"
#include "geometry/laminography.hpp"

namespace conebeam {

class FdkTask::Reconstructor final : public Worker {
 public:
  Reconstructor(const FdkTask& task, const WorkerContext& context)
      : Worker(context), task_(task), problem_(task.problem_) {
    const TileShape& shape = context.shape;
    const Capacity capacity{shape.slab, task.tallest_band(shape.slab), shape.batch};
    const FdkContext fdk{problem_.job, capacity, context.timeline, context.stop};
    if (problem_.chain.segments.size() > 1) {
      stages_.emplace(context.queue, problem_.chain.segments,
                      ChainRunner::Size{capacity.band_rows, shape.batch});
    }
    if (const auto* tables = problem_.derivative()) {
      derivative_.emplace(context.queue, *tables, shape.batch);
    }
    filter_ = context.queue.row_filter(fdk);
    backprojector_ = context.queue.backprojector(fdk);
    for (int k = 0; k < shape.accumulators; ++k) sums_.push_back(backprojector_->make_sums());
    first_slices_.resize(sums_.size());
  }

  void begin(const Tile& whole, const Operands& arrays) override {
    counted_ = problem_.helix ? problem_.helix->own_views(whole.slab) : whole.region.layers;
    if (derivative_) derivative_->start(whole.region.layers.begin);
    rows_ = band_of(problem_.slice_rows, whole.slab);
    filter_->set_band(problem_.chain.program().band(rows_));
    sums_[arrays.accumulator]->reset(whole.slab);
    first_slices_[arrays.accumulator] = whole.slab.begin;
  }

  void add(const Tile& tile, const Operands& arrays) override {
    const Range views = tile.region.layers;
    const Index view_bytes = task_.inputs[0].bytes(tile.region.rows.size());
    const auto* tables = reinterpret_cast<const float*>(arrays.inputs[1]);
    for (const Range part : {Range{views.begin, counted_.begin}, counted_,
                             Range{std::max(counted_.begin, counted_.end), views.end}}) {
      const Range some = overlap(part, views);
      if (some.empty()) continue;
      const Index skipped = some.begin - views.begin;
      Batch batch{some, arrays.inputs[0] + skipped * view_bytes,
                  tables + skipped * problem_.job.table_length};
      if (stages_) batch = run_stages(batch);
      if (batch.views.empty()) continue;
      backprojector_->add(filter_->apply(batch), *sums_[arrays.accumulator]);
    }
  }

  /// There is nothing to wait for, because the filter has already waited for its inputs.
  void wait_for_inputs() override {}

  void end() override {
    bad_pixels_.push_back({rows_, filter_->bad_pixels()});
    if (!counted_.empty()) task_.bad_pixels_.add(counted_, bad_pixels_);
    bad_pixels_.clear();
  }

  void wait(int accumulator) override {
    const std::string kernel = sums_[accumulator]->wait();
    const std::scoped_lock lock(task_.mutex_);
    task_.kernels_.emplace(&context_.queue, kernel);
  }

  void read(int accumulator, Index layer, std::span<float> out) override {
    sums_[accumulator]->read(layer, out);
    // An array on a card is finished on the card, after the whole volume has been made.
    if (task_.outputs.front().is_array) return;
    problem_.finish_slice(first_slices_[accumulator] + layer, out);
  }

 private:
  Batch run_stages(Batch batch) {
    const Range views = batch.views;
    // The filter would wait for the last back-projection anyway. Waiting here keeps that time from
    // being counted as the stages' own.
    context_.queue.finish();
    if (views.begin == counted_.begin) stages_->take_bad_pixels();
    context_.timeline.time(Step::filter, 0, [&] {
      batch.samples = stages_->run_stages(batch.samples, views, rows_);
      if (derivative_) {
        const auto [ready, samples] = derivative_->apply(batch.samples, views);
        const Index skipped = views.size() - ready.size();
        batch = {ready, samples, batch.tables + skipped * problem_.job.table_length};
      }
      context_.queue.finish();
    });
    if (views.end == counted_.end) bad_pixels_ = stages_->take_bad_pixels();
    return batch;
  }

  const FdkTask& task_;
  const FdkProblem& problem_;
  std::optional<ChainRunner> stages_;
  std::optional<ViewDerivative> derivative_;
  std::unique_ptr<RowFilter> filter_;
  std::unique_ptr<Backprojector> backprojector_;
  std::vector<std::unique_ptr<Sums>> sums_;
  std::vector<Index> first_slices_;  ///< The first slice of the slab in each accumulator.
  Range counted_;                    ///< The views in which the current slab counts bad pixels.
  Range rows_;                       ///< The current slab's detector rows, after the stages.
  std::vector<BadRows> bad_pixels_;  ///< What the stages mended for the current slab.
};

FdkTask::FdkTask(const FdkProblem& problem, Output volume)
    : problem_(problem), bad_pixels_(problem.chain) {
  layers = problem.slices;
  sums = keeps_slabs = true;
  // A ViewDerivative delays the views by `stride`, so their weight tables are delayed to match.
  const Index delay = problem.derivative() != nullptr ? problem.derivative()->stride : 0;
  const Input tables{.layer_bytes = problem.job.table_length * Index{sizeof(float)},
                     .read = [&problem, delay](Index view, Range, std::span<std::byte> out) {
                       problem.fill_table(
                           std::max<Index>(view - delay, 0),
                           {reinterpret_cast<float*>(out.data()), out.size() / sizeof(float)});
                     }};
  inputs = {views_as_input(problem.chain.source), tables};
  volume.layer_floats = problem.job.slice_voxels();
  outputs = {std::move(volume)};
}

Region FdkTask::region_of(Range slab) const {
  return {problem_.views_of(slab),
          rows_through(problem_.chain.segments, band_of(problem_.slice_rows, slab)).front()};
}

Index FdkTask::tallest_band(Index slab) const {
  // Entry k holds the band of `run` slices from slice k. Each round doubles `run`, up to `slab`.
  std::vector<Range> bands(problem_.slice_rows.begin() + layers.begin,
                           problem_.slice_rows.begin() + layers.end);
  for (Index run = 1; run < slab;) {
    const Index step = std::min(run, slab - run);
    for (Index k = 0; k + step < std::ssize(bands); ++k) {
      bands[k] = {std::min(bands[k].begin, bands[k + step].begin),
                  std::max(bands[k].end, bands[k + step].end)};
    }
    run += step;
  }
  return std::ranges::max(bands, {}, &Range::size).size();
}

TileShape FdkTask::shape_for(Index slab) const {
  return {slab, std::ssize(problem_.job.matrices),
          most_rows_through(problem_.chain.segments, tallest_band(slab)).front()};
}

/// Chooses the slab's thickness. Thinner slabs read and filter more rows twice. Thicker slabs leave
/// more to write at the end, when no computation overlaps the writing.
Index FdkTask::preferred_slab(Index multiple) const {
  const Input& views = inputs.front();
  if (views.live) return layers.size();  // Later slabs could only start after the last view.
  // In laminography, every slice projects onto most of the rows, so thinner slabs save nothing.
  if (expects_plate(problem_.orbit)) return layers.size();
  // On a helix, the views at a slab's faces are read again for the next slab. So a slab should be
  // much thicker than the part that one view sees.
  const Index least = problem_.helix ? 4 * problem_.helix->slices_seen() : 0;
  const auto one_of = [&](Index slabs) {
    const Index thinnest = std::max(192 / multiple * multiple, least);
    return std::min(round_up(std::max(divide_up(layers.size(), slabs), thinnest), multiple),
                    layers.size());
  };
  // Few slabs are better if each has to read whole views, or a margin as tall as its own band.
  const Index thin = one_of(6);
  const Index stored_rows = problem_.chain.segments.front().program.detector.rows;
  const double own_share = double(tallest_band(thin)) / double(problem_.job.detector.rows);
  const double read_share = double(shape_for(thin).rows) / double(stored_rows);
  return views.reads_bands && read_share < 2 * own_share ? thin : one_of(2);
}

Needs FdkTask::needs(const Queue& queue) const {
  const FdkJob& job = problem_.job;
  const FdkNeeds device = queue.fdk_needs(job);
  // The planner asks about the same few thicknesses many times.
  auto memory = [this, device, &queue,
                 bands = std::map<Index, Index>()](const TileShape& shape) mutable {
    Index& rows = bands[shape.slab];
    if (rows == 0) rows = tallest_band(shape.slab);
    const Index bytes = device.bytes({shape.slab, rows, shape.batch}, shape.accumulators);
    // The next slab's tables are built while the filter still holds the previous slab's.
    MemoryUse use = MemoryUse::on(device.in_host_memory, bytes) +
                    MemoryUse{.host = 2 * rows * problem_.chain.program().table_row_bytes()};
    if (const auto* tables = problem_.derivative()) {
      use = use + queue.use_of(ViewDerivative::bytes(*tables, shape.batch));
    }
    if (problem_.chain.segments.size() == 1) return use;
    return use + ChainRunner::memory(queue, problem_.chain.segments, {rows, shape.batch});
  };
  return {.slab = preferred_slab(device.slice_multiple),
          .slab_multiple = device.slice_multiple,
          .batch = device.batch_views,
          .layers_per_s = device.updates_per_s * double(layers.size()) / problem_.updates(),
          .memory = std::move(memory)};
}

std::unique_ptr<Worker> FdkTask::start(const WorkerContext& context) const {
  return std::make_unique<Reconstructor>(*this, context);
}

std::string FdkTask::kernels_of(const Queue& queue) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [used_by, kernel] : kernels_) {
    if (used_by == &queue) names.push_back(kernel);
  }
  return fmt::to_string(fmt::join(names, "+"));
}

}  // namespace conebeam
