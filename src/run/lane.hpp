#pragma once

#include <optional>

#include "run/tiling.hpp"

namespace conebeam {

/// Some layers of one batch, which are read and uploaded together.
struct Chunk {
  Tile whole;  ///< The slab, with all of its region.
  Range batch;
  Range layers;

  [[nodiscard]] bool starts_slab() const { return layers.begin == whole.region.layers.begin; }
  [[nodiscard]] bool ends_slab() const { return layers.end == whole.region.layers.end; }
};

/// A lane is one device's pipeline for a task. It owns the buffers, and moves data among them:
///
///     input → read() → staging buffer → add() → batch → worker → accumulator → write() → output
///
/// A lane has no threads of its own. One thread may read, another add and a third write.
class Lane {
 public:
  /// Receives the fraction of the current slab that is done. It may throw Cancelled.
  using Report = std::function<void(double)>;

  /// A staging buffer for each input that is staged.
  using Staging = std::vector<HostBuffer>;

  Lane(const Task& task, Queue& queue, const Tiling& tiling, bool alone, std::stop_token stop,
       Report report);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  [[nodiscard]] std::vector<Chunk> chunks_of(Range slab) const;

  [[nodiscard]] Staging allocate_staging();
  void read(const Chunk& chunk, const Staging& staging);

  /// Uploads a chunk, and runs the worker once its batch is complete. A slab's chunks must come in
  /// order. The staging buffers are free again on return.
  void add(const Chunk& chunk, const Staging& staging, int accumulator);

  /// Must be called after the last chunk of a slab that is going to be written.
  void end();

  /// Writes a finished slab to the outputs. It stops early if `abort` is requested.
  void write(Range slab, int accumulator, const std::stop_token& abort);

  [[nodiscard]] const Timeline& timeline() const { return timeline_; }

 private:
  /// Holds an input's batch in the queue's memory. `batch` is null if the worker uses the input
  /// where it is.
  struct InputBuffer {
    Route route;
    Memory batch;
    /// The region of an array that `batch` already holds, which need not be copied again.
    Region held;
  };

  struct OutputBuffers {
    Route route;
    std::vector<Memory> accumulators;
    HostBuffer layers;  ///< Room for one layer for each writer thread.
  };

  [[nodiscard]] const std::byte* upload_chunk(std::size_t index, const Chunk& chunk,
                                              const Staging& staging);
  void write_output(std::size_t index, Range slab, int accumulator, const std::stop_token& abort);
  void free_inputs();

  const Task& task_;
  Queue& queue_;
  Tiling tiling_;
  Report report_;
  Timeline timeline_;
  std::vector<InputBuffer> input_buffers_;
  std::vector<OutputBuffers> output_buffers_;
  Chunk current_;
  bool inputs_in_use_ = false;  ///< Queued work may still be reading the inputs.
  /// This is last, so that it is destroyed before the buffers that it uses.
  std::unique_ptr<Worker> worker_;
};

}  // namespace conebeam
