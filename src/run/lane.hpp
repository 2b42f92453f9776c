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

/// One device's buffers for a task, and the moves of data among them:
///
///     input → read() → staging buffer → add() → batch → worker → accumulator → write() → output
///
/// It has no threads of its own. One thread may read, another add and a third write.
class Lane {
 public:
  /// Told what fraction of the current slab is done. It may throw Cancelled.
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

  /// Takes the chunks of a slab in order. The staging buffers are free again on return.
  void add(const Chunk& chunk, const Staging& staging, int accumulator);

  /// Follows the last chunk of a slab that is going to be written.
  void end();

  /// Stops early if `abort` is requested.
  void write(Range slab, int accumulator, const std::stop_token& abort);

  [[nodiscard]] const Timeline& timeline() const { return timeline_; }

 private:
  /// An input's batch in the queue's memory, unless the worker uses it where it is.
  struct Intake {
    Route route;
    Memory batch;
    Region held;  ///< What the batch holds of an array, which then need not be copied again.
  };

  struct Outlet {
    Route route;
    std::vector<Memory> accumulators;
    HostBuffer layers;  ///< One for each writer.
  };

  [[nodiscard]] const std::byte* take_in(std::size_t index, const Chunk& chunk,
                                         const Staging& staging);
  void write_output(std::size_t index, Range slab, int accumulator, const std::stop_token& abort);
  void free_inputs();

  const Task& task_;
  Queue& queue_;
  Tiling tiling_;
  Report report_;
  Timeline timeline_;
  std::vector<Intake> intakes_;
  std::vector<Outlet> outlets_;
  Chunk current_;
  bool inputs_in_use_ = false;      ///< By work that may still be queued.
  std::unique_ptr<Worker> worker_;  ///< Last, so that it goes before the buffers that it uses.
};

}  // namespace conebeam
