#pragma once

// Chooses the tiles of one lane. The choice is pure arithmetic, so tests can try sizes that no
// machine could hold.

#include <optional>

#include "run/task.hpp"

namespace conebeam {

/// How one device works through its slabs.
struct Tiling {
  TileShape shape;
  Index chunk = 1;          ///< The layers that are read together into one staging buffer.
  int staging_buffers = 1;  ///< With more than one, reading overlaps the work.
  int readers = 1;          ///< The number of threads that read.
  int writers = 1;          ///< The number of threads that write.
  MemoryUse memory;         ///< All that the lane and its worker allocate.
};

/// Finds tilings for one task on one device.
class Tiler {
 public:
  /// The task must outlive the tiler. A lane is `alone` if no other lane shares the task.
  Tiler(const Task& task, const Queue& queue, bool alone);

  [[nodiscard]] const Needs& needs() const { return needs_; }

  /// The tiling that takes the least memory: one layer and one thread at a time.
  [[nodiscard]] Tiling smallest() const;

  /// The best tiling if memory is unlimited.
  [[nodiscard]] Tiling ideal(int threads) const;

  /// The fastest tiling within a limit, or nothing if none fits.
  [[nodiscard]] std::optional<Tiling> fastest(MemoryUse limit, int threads) const;

 private:
  /// All the parameters of a tiling except the thickness of its slabs.
  struct Choice {
    Index batch;
    int threads;
    int accumulators;
    int staging_buffers;
    Index spare_bytes;
  };

  [[nodiscard]] Tiling make(TileShape whole, const Choice& choice) const;
  [[nodiscard]] double cost_of(const Tiling& tiling) const;

  const Task& task_;
  Needs needs_;
  bool on_host_;   ///< The queue works in host memory.
  bool overlaps_;  ///< Reading, working and writing have a thread each.
  std::vector<Route> input_routes_;
  std::vector<Route> output_routes_;
};

}  // namespace conebeam
