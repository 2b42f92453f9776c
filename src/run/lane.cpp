#include "run/lane.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace conebeam {

Lane::Lane(const Task& task, Queue& queue, const Tiling& tiling, bool alone, std::stop_token stop,
           Report report)
    : task_(task), queue_(queue), tiling_(tiling), report_(std::move(report)) {
  const TileShape& shape = tiling.shape;
  bool transfers = false;
  for (const Input& input : task.inputs) {
    InputBuffer& buffer = input_buffers_.emplace_back(InputBuffer{input.route(queue)});
    if (buffer.route == Route::in_place) continue;
    if (buffer.route == Route::staged && queue.traits().in_host_memory) continue;
    buffer.batch = queue.allocate(divide_up(shape.batch * input.bytes(shape.rows), sizeof(float)));
    transfers = true;
  }
  for (const Output& output : task.outputs) {
    OutputBuffers& buffers =
        output_buffers_.emplace_back(OutputBuffers{task.route(output, queue, alone)});
    if (buffers.route == Route::in_place || task.keeps_slabs) continue;
    for (int k = 0; k < shape.accumulators; ++k) {
      buffers.accumulators.push_back(queue.allocate(shape.slab * output.layer_floats));
    }
  }
  // Transfers run concurrently with the queue, so the allocations and the caller's own queued work
  // must be complete first.
  if (transfers) queue.finish();

  const auto report_tile = [this](double done) {
    const Range all = current_.whole.region.layers;
    const Range batch = current_.batch;
    report_((double(batch.begin - all.begin) + done * double(batch.size())) / double(all.size()));
  };
  worker_ = task.start({queue, shape, timeline_, std::move(stop), report_tile});
}

std::vector<Chunk> Lane::chunks_of(Range slab) const {
  const Tile whole{slab, task_.region_of(slab)};
  std::vector<Chunk> chunks;
  for_each_piece(whole.region.layers, tiling_.shape.batch, [&](Range batch) {
    for_each_piece(batch, tiling_.chunk,
                   [&](Range some) { chunks.push_back({whole, batch, some}); });
  });
  return chunks;
}

Lane::Staging Lane::allocate_staging() {
  Staging staging(input_buffers_.size());
  for (std::size_t k = 0; k < input_buffers_.size(); ++k) {
    if (input_buffers_[k].route != Route::staged) continue;
    staging[k] = queue_.allocate_on_host(tiling_.chunk * task_.inputs[k].bytes(tiling_.shape.rows));
  }
  return staging;
}

void Lane::read(const Chunk& chunk, const Staging& staging) {
  const Range rows = chunk.whole.region.rows;
  Index total = 0;
  for (std::size_t k = 0; k < staging.size(); ++k) {
    if (staging[k]) total += chunk.layers.size() * task_.inputs[k].bytes(rows.size());
  }
  if (total == 0) return;
  timeline_.time(Step::read, total, [&] {
    tbb::parallel_for(Index{0}, chunk.layers.size(), [&](Index layer) {
      for (std::size_t k = 0; k < staging.size(); ++k) {
        if (!staging[k]) continue;
        const Input& input = task_.inputs[k];
        const Index bytes = input.bytes(rows.size());
        input.read(chunk.layers.begin + layer, rows,
                   {&staging[k][layer * bytes], std::size_t(bytes)});
      }
    });
  });
}

void Lane::free_inputs() {
  if (std::exchange(inputs_in_use_, false)) worker_->wait_for_inputs();
}

/// Brings a chunk of one input to the device. Returns where the worker will find its batch.
const std::byte* Lane::upload_chunk(std::size_t index, const Chunk& chunk, const Staging& staging) {
  const Input& input = task_.inputs[index];
  InputBuffer& buffer = input_buffers_[index];
  if (buffer.route == Route::in_place) return input.array + chunk.batch.begin * input.layer_bytes;
  if (!buffer.batch) return staging[index].get();

  auto* const batch = reinterpret_cast<std::byte*>(buffer.batch.get());
  const Region region{chunk.batch, chunk.whole.region.rows};
  const Index bytes = input.bytes(region.rows.size());
  Transfer upload{};
  if (buffer.route == Route::staged) {
    upload = {staging[index].get(), batch + (chunk.layers.begin - chunk.batch.begin) * bytes,
              chunk.layers.size() * bytes};
  } else {
    if (std::exchange(buffer.held, region) == region) return batch;
    const std::byte* first =
        input.array + region.layers.begin * input.layer_bytes + region.rows.begin * input.row_bytes;
    upload = bytes == input.layer_bytes
                 ? Transfer{first, batch, region.layers.size() * bytes}
                 : Transfer{first, batch, bytes, region.layers.size(), input.layer_bytes};
  }
  free_inputs();
  timeline_.time(Step::upload, upload.bytes * upload.pieces, [&] { queue_.transfer(upload); });
  return batch;
}

void Lane::add(const Chunk& chunk, const Staging& staging, int accumulator) {
  current_ = chunk;
  Operands arrays{.accumulator = accumulator};
  for (std::size_t k = 0; k < output_buffers_.size() && !task_.keeps_slabs; ++k) {
    const Output& output = task_.outputs[k];
    arrays.outputs.push_back(output_buffers_[k].route == Route::in_place
                                 ? output.array + chunk.whole.slab.begin * output.layer_floats
                                 : output_buffers_[k].accumulators[accumulator].get());
  }
  if (chunk.starts_slab()) worker_->begin(chunk.whole, arrays);
  for (std::size_t k = 0; k < input_buffers_.size(); ++k) {
    arrays.inputs.push_back(upload_chunk(k, chunk, staging));
  }
  if (chunk.layers.end < chunk.batch.end) return;

  worker_->add({chunk.whole.slab, {chunk.batch, chunk.whole.region.rows}}, arrays);
  inputs_in_use_ = true;
  if (queue_.traits().in_host_memory) free_inputs();
}

void Lane::end() {
  worker_->end();
  const auto leaves = [](const OutputBuffers& buffers) { return !buffers.accumulators.empty(); };
  if (std::ranges::any_of(output_buffers_, leaves)) queue_.finish();
}

void Lane::write(Range slab, int accumulator, const std::stop_token& abort) {
  if (task_.keeps_slabs) worker_->wait(accumulator);
  for (std::size_t k = 0; k < output_buffers_.size(); ++k) {
    if (output_buffers_[k].route != Route::in_place) write_output(k, slab, accumulator, abort);
  }
}

void Lane::write_output(std::size_t index, Range slab, int accumulator,
                        const std::stop_token& abort) {
  const Output& output = task_.outputs[index];
  OutputBuffers& buffers = output_buffers_[index];
  const Index floats = output.layer_floats;
  const Index bytes = floats * Index{sizeof(float)};
  const float* const made = task_.keeps_slabs ? nullptr : buffers.accumulators[accumulator].get();
  const auto download = [&](Range some, float* to) {
    if (made == nullptr) return worker_->read(accumulator, some.begin, {to, std::size_t(floats)});
    timeline_.time(Step::download, some.size() * bytes,
                   [&] { queue_.transfer({made + some.begin * floats, to, some.size() * bytes}); });
  };
  if (buffers.route == Route::copied && made != nullptr) {
    return download({0, slab.size()}, output.array + slab.begin * floats);
  }

  const bool buffered = made == nullptr || !queue_.traits().in_host_memory;
  if (buffers.route == Route::staged && buffered && !buffers.layers) {
    buffers.layers = queue_.allocate_on_host(tiling_.writers * bytes);
  }
  std::atomic<Index> next = 0;
  tbb::parallel_for(0, tiling_.writers, [&](int writer) {
    for (Index k = next++; k < slab.size() && !abort.stop_requested(); k = next++) {
      if (buffers.route == Route::copied) {
        download({k, k + 1}, output.array + (slab.begin + k) * floats);
        continue;
      }
      auto* own = buffered ? reinterpret_cast<float*>(&buffers.layers[writer * bytes]) : nullptr;
      if (buffered) download({k, k + 1}, own);
      const std::span layer(buffered ? own : made + k * floats, floats);
      timeline_.time(Step::write, bytes, [&] { output.write(slab.begin + k, layer); });
    }
  });
}

}  // namespace conebeam
