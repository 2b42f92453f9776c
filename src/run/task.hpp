#pragma once

// A task is any work that makes arrays from arrays, a tile at a time. The planner and the executor
// know only what this file describes, and nothing of CT.
//
// Every array is a stack of equal layers: the slices of a volume, the views of a scan. A slab is a
// run of the outputs' layers. It is made from a region of the inputs, which is a run of their
// layers and a band of rows in each. A tile is a slab with all or a part of that region.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "conebeam/array.hpp"
#include "device/queue.hpp"

namespace conebeam {

struct Region {
  Range layers;
  Range rows{};  ///< Empty if no input is read in bands.

  friend bool operator==(const Region&, const Region&) = default;
};

struct Tile {
  Range slab;
  Region region;
};

/// How data reach a device, or leave it.
enum class Route {
  in_place,  ///< The device works on the caller's array.
  copied,    ///< They are copied between the caller's array and the device.
  staged,    ///< Threads read or write them through buffers on the host.
};

struct Input {
  Index layer_bytes = 0;
  Index row_bytes = 0;  ///< If it is not 0, a tile takes only its own rows of each layer.

  /// Reads a tile's part of one layer. It is called from many threads, unless there is an array.
  std::function<void(Index layer, Range rows, std::span<std::byte> out)> read;
  Index working_bytes = 0;  ///< What one call of `read` takes for itself.
  bool reads_bands = true;  ///< Reading some rows costs less than reading the whole layer.
  bool live = false;        ///< Layers arrive in order over time, and `read` waits for them.

  bool is_array = false;  ///< All layers are in memory, at `array`, which planning does not need.
  Place place;
  const std::byte* array = nullptr;

  /// Of one layer in a tile that has so many rows.
  [[nodiscard]] Index bytes(Index rows) const {
    return row_bytes > 0 ? rows * row_bytes : layer_bytes;
  }
  [[nodiscard]] Route route(const Queue& queue) const;
};

struct Output {
  Index layer_floats = 0;

  /// Takes one layer. It is called from many threads and in any order, unless there is an array.
  std::function<void(Index layer, std::span<const float> values)> write;
  Index working_bytes = 0;  ///< What one call of `write` takes for itself.

  bool is_array = false;  ///< As for an Input.
  Place place;
  float* array = nullptr;
};

/// The largest tile that a lane takes, and how many of its buffers there are.
struct TileShape {
  Index slab = 1;         ///< Layers of the outputs.
  Index batch = 1;        ///< Layers of the inputs.
  Index rows = 0;         ///< Of the inputs' band.
  int accumulators = 1;   ///< 2 lets one slab leave while the next is being made.
  Index spare_bytes = 0;  ///< The part of Needs::useful_spare_bytes that there is room for.
};

/// What a task wants of one device.
struct Needs {
  Index slab = 1;                ///< The slab that it works best with, and the most it takes.
  Index slab_multiple = 1;       ///< Slabs waste nothing if their layers are a multiple of this.
  Index batch = 1;               ///< Likewise the batch, if the task `sums`.
  double layers_per_s = 1;       ///< A guess at its speed, to share out the first slabs.
  Index useful_spare_bytes = 0;  ///< Memory that makes it faster, but that it can do without.

  /// An upper bound on what its worker allocates.
  std::function<MemoryUse(const TileShape&)> memory = [](const TileShape&) { return MemoryUse{}; };
};

/// A tile's arrays in the queue's memory.
struct Operands {
  std::vector<const std::byte*> inputs;  ///< From the first layer of the tile's region.
  std::vector<float*> outputs;  ///< From the slab's first layer. None if the task `keeps_slabs`.
  int accumulator = 0;
};

/// What a worker works with. All of it outlives the worker.
struct WorkerContext {
  Queue& queue;
  TileShape shape;
  Timeline& timeline;
  std::stop_token stop;  ///< Once it is requested, the current tile is not wanted any more.
  /// Tells what fraction of a long tile is done. It may throw Cancelled.
  std::function<void(double)> report;
};

/// A task on one device. For each slab, one thread calls begin(), add() for its tiles in order, and
/// end(), inside the task arena that the worker may use. These need only queue their work.
class Worker {
 public:
  explicit Worker(WorkerContext context) : context_(std::move(context)) {}
  virtual ~Worker() = default;

  /// The tile has the slab's whole region.
  virtual void begin(const Tile& /*whole*/, const Operands& /*arrays*/) {}
  virtual void add(const Tile& tile, const Operands& arrays) = 0;
  virtual void end() {}

  /// Blocks until the inputs of the last add() may be overwritten.
  virtual void wait_for_inputs() { context_.queue.finish(); }

  /// If the task `keeps_slabs`, another thread waits for each slab that has ended, and many then
  /// copy out its layers, which count from the slab's first.
  virtual void wait(int /*accumulator*/) {}
  virtual void read(int /*accumulator*/, Index /*layer*/, std::span<float> /*out*/) {}

 protected:
  WorkerContext context_;
};

class Task {
 public:
  virtual ~Task() = default;

  /// What the slab is made from. Its layers are never empty.
  [[nodiscard]] virtual Region region_of(Range slab) const = 0;

  /// The shape that holds any slab of this thickness with its whole region.
  [[nodiscard]] virtual TileShape shape_for(Index slab) const;

  /// Throws InputError if the task cannot run on that device.
  [[nodiscard]] virtual Needs needs(const Queue& queue) const = 0;

  [[nodiscard]] virtual std::unique_ptr<Worker> start(const WorkerContext& context) const = 0;

  /// A lane that is not `alone` may be stopped and have its slab done again by another, so it never
  /// writes in place.
  [[nodiscard]] Route route(const Output& output, const Queue& queue, bool alone) const;

  /// Whether anything is staged, so that reading, working and writing should overlap.
  [[nodiscard]] bool uses_staging(const Queue& queue) const;

  Range layers;  ///< Those of the outputs that are wanted.
  std::string_view layer_name = "slice";
  std::vector<Input> inputs;
  std::vector<Output> outputs;

  /// A slab is a sum over the inputs' layers, so its region can be cut into batches of them.
  bool sums = false;
  /// Workers hold slabs of the one output in a form of their own, and have wait() and read().
  bool keeps_slabs = false;

  /// What the job holds while this task runs, however it is tiled. The budgets cover it too.
  MemoryUse resident;
};

}  // namespace conebeam
