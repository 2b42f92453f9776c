#include "views/chain_runner.hpp"

#include <numeric>

#include "views/device_array.hpp"
#include "views/rows_kernels.hpp"

namespace conebeam {
namespace {

/// The number of views that pass through the stages together: enough to fill a device, but few
/// enough that their scratch memory stays in its cache.
Index group_size(const Queue& queue, Index views) {
  return std::min<Index>(views, queue.traits().in_host_memory ? 2 : 16);
}

std::vector<int> order_or_all(std::span<const int> order, Segments segments) {
  if (!order.empty()) return {order.begin(), order.end()};
  std::vector<int> all(segments.front().program.lights.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// The sizes of one segment's buffers, in floats.
struct BufferSizes {
  Index table = 0;
  Index line_integrals = 0;
  Index result = 0;
};

BufferSizes buffer_sizes(Segments segments, std::size_t k, std::span<const Index> rows, Index group,
                         Index views) {
  const RowProgram& program = segments[k].program;
  BufferSizes size{.table = rows[k] * program.table_row_bytes() / Index{2 * sizeof(float)}};
  if (k + 1 == segments.size()) return size;
  if (!segments[k].stage->takes_samples()) {
    size.line_integrals = group * rows[k] * program.detector.columns;
  }
  const bool last_stage = k + 2 == segments.size();
  size.result =
      (last_stage ? views : group) * rows[k + 1] * segments[k + 1].program.detector.columns;
  return size;
}

}  // namespace

Input views_as_input(const std::shared_ptr<const ProjectionSource>& source,
                     std::span<const int> order) {
  const SourceLayout layout = source->layout();
  const Index row_bytes = layout.detector.columns * sample_bytes(layout.sample);
  Input input{.layer_bytes = layout.detector.rows * row_bytes,
              .row_bytes = row_bytes,
              .read =
                  [source, order](Index layer, Range rows, std::span<std::byte> out) {
                    source->read(order.empty() ? layer : order[layer], rows, out);
                  },
              .working_bytes = layout.working_bytes,
              .reads_bands = layout.reads_bands,
              .live = layout.live};
  if (const auto* on_card = dynamic_cast<const DeviceSource*>(source.get());
      on_card != nullptr && order.empty()) {
    input.is_array = true;
    input.place = on_card->array.place;
    input.array = reinterpret_cast<const std::byte*>(on_card->array.values.data());
  }
  return input;
}

MemoryUse ChainRunner::memory(const Queue& queue, Segments segments, Size size) {
  const std::vector<Index> rows = most_rows_through(segments, size.rows);
  const Index group = group_size(queue, size.views);
  const Index views = std::ssize(segments.front().program.lights);
  Index bytes = views * Index{sizeof(int)};
  Index on_host = 0;  // A band's tables are built on the host before they are uploaded.
  for (std::size_t k = 0; k + 1 < segments.size() + size.reads_last; ++k) {
    const auto [table, line_integrals, result] = buffer_sizes(segments, k, rows, group, size.views);
    bytes += (2 * table + line_integrals + result) * Index{sizeof(float)} +
             views * Index{sizeof(ViewLight)} + rows[k] * Index{sizeof(Count)};
    on_host = std::max(on_host, 2 * table * Index{sizeof(float)});
    if (k + 1 == segments.size()) break;
    const ViewStage::Scratch scratch = segments[k].stage->scratch(rows[k + 1], group);
    bytes += scratch.in_queue;
    on_host = std::max(on_host, scratch.while_starting);
  }
  return queue.use_of(bytes) + MemoryUse{.host = on_host};
}

ChainRunner::ChainRunner(Queue& queue, Segments segments, Size size, std::span<const int> order)
    : queue_(queue),
      segments_(segments),
      group_(group_size(queue, size.views)),
      order_(queue, order_or_all(order, segments)) {
  const std::vector<Index> rows = most_rows_through(segments, size.rows);
  const auto allocate = [&](Index floats) { return floats > 0 ? queue.allocate(floats) : nullptr; };
  for (std::size_t k = 0; k + 1 < segments.size() + size.reads_last; ++k) {
    const auto [table, line_integrals, result] =
        buffer_sizes(segments, k, rows, group_, size.views);
    buffers_.push_back({.lights{queue, segments[k].program.lights},
                        .dark{queue, table},
                        .gain{queue, table},
                        .bad_pixels{queue, rows[k]},
                        .line_integrals = allocate(line_integrals),
                        .result = allocate(result)});
    if (k + 1 < segments.size()) {
      buffers_.back().stage = segments[k].stage->start(queue, rows[k + 1], group_);
    }
  }
}

void ChainRunner::set_rows(Range rows) {
  if (std::exchange(rows_, rows) == rows) return;
  const std::vector<Range> through = rows_through(segments_, rows);
  for (std::size_t k = 0; k < buffers_.size(); ++k) {
    SegmentBuffers& own = buffers_[k];
    const Band band = segments_[k].program.band(through[k]);
    own.rows = band.rows;
    own.has_dark = !band.dark.empty();
    own.has_gain = !band.gain.empty();
    own.dark.write(band.dark);
    own.gain.write(band.gain);
    own.bad_pixels.write(std::vector<Count>(band.rows.size()));
  }
}

Stack ChainRunner::stack_of(std::size_t segment, const void* samples, Range views) const {
  const RowProgram& program = segments_[segment].program;
  const SegmentBuffers& own = buffers_[segment];
  return {.samples = {samples, program.sample},
          .columns = int(program.detector.columns),
          .rows = own.rows,
          .count = int(views.size()),
          .views = order_.get() + views.begin,
          .dark = own.has_dark ? own.dark.get() : nullptr,
          .gain = own.has_gain ? own.gain.get() : nullptr,
          .lights = own.lights.get(),
          .outliers = program.corrections.outliers != 0,
          .bad_pixels = own.bad_pixels.get()};
}

const std::byte* ChainRunner::run_stages(const std::byte* samples, Range views, Range rows) {
  set_rows(rows);
  const std::size_t stages = segments_.size() - 1;
  if (stages == 0) return samples;

  const Index view_bytes = buffers_.front().rows.size() * segments_.front().program.row_bytes();
  const Index result_floats = rows.size() * segments_.back().program.detector.columns;
  for_each_piece(views, group_, [&](Range group) {
    const void* from = samples + (group.begin - views.begin) * view_bytes;
    for (std::size_t k = 0; k < stages; ++k) {
      SegmentBuffers& own = buffers_[k];
      Stack in = stack_of(k, from, group);
      if (float* lines = own.line_integrals.get()) {
        queue_.for_each(in.box(),
                        kernels::CorrectRows{in, segments_[k].program.corrections, lines, true});
        in = {{lines, SampleType::float32}, in.columns, in.rows, in.count, in.views};
      }
      const bool last = k + 1 == stages;
      float* to = own.result.get() + (last ? (group.begin - views.begin) * result_floats : 0);
      own.stage(in, last ? rows : buffers_[k + 1].rows, to);
      from = to;
    }
  });
  return reinterpret_cast<const std::byte*>(buffers_[stages - 1].result.get());
}

Stack ChainRunner::stack(const std::byte* samples, Range views, Range rows) {
  const std::byte* const last = run_stages(samples, views, rows);
  return stack_of(segments_.size() - 1, last, views);
}

void ChainRunner::correct(const std::byte* samples, Range views, Range rows, float* out) {
  const Stack in = stack(samples, views, rows);
  queue_.for_each(in.box(), kernels::CorrectRows{in, segments_.back().program.corrections, out});
}

std::vector<BadRows> ChainRunner::take_bad_pixels() {
  std::vector<BadRows> all;
  for (const SegmentBuffers& own : buffers_) {
    const std::vector<Count> counts = own.bad_pixels.read(own.rows.size());
    own.bad_pixels.write(std::vector<Count>(counts.size()));
    all.push_back({own.rows, {counts.begin(), counts.end()}});
  }
  return all;
}

}  // namespace conebeam
