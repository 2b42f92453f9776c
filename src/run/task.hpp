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
  copied,    ///< The data are copied between the caller's array and the device.
  staged,    ///< Threads read or write the data through buffers on the host.
};

struct Input {
  Index layer_bytes = 0;
  Index row_bytes = 0;  ///< If it is not 0, a tile takes only its own rows of each layer.

  /// Reads a tile's part of one layer. Many threads call it at once. It is not called if the array
  /// can be used instead.
  std::function<void(Index layer, Range rows, std::span<std::byte> out)> read;
  Index working_bytes = 0;  ///< The working memory of one call of `read`.
  bool reads_bands = true;  ///< Reading some rows costs less than reading the whole layer.
  bool live = false;        ///< Layers arrive in order over time, and `read` waits for them.

  /// All layers are in memory, at `array`. That pointer may be unset while planning.
  bool is_array = false;
  Place place;
  const std::byte* array = nullptr;

  /// The bytes of one layer in a tile that has `rows` rows.
  [[nodiscard]] Index bytes(Index rows) const {
    return row_bytes > 0 ? rows * row_bytes : layer_bytes;
  }
  [[nodiscard]] Route route(const Queue& queue) const;
};

struct Output {
  Index layer_floats = 0;

  /// Receives one layer. Many threads call it, in any order of the layers. It is not called if the
  /// array can be used instead.
  std::function<void(Index layer, std::span<const float> values)> write;
  Index working_bytes = 0;  ///< The working memory of one call of `write`.

  bool is_array = false;  ///< As for an Input.
  Place place;
  float* array = nullptr;
};

/// The largest tile that a lane takes, and how many of its buffers there are.
struct TileShape {
  Index slab = 1;         ///< Layers of the outputs.
  Index batch = 1;        ///< Layers of the inputs.
  Index rows = 0;         ///< The rows of the inputs' band.
  int accumulators = 1;   ///< With 2, one slab can be written while the next is being made.
  Index spare_bytes = 0;  ///< The part of Needs::useful_spare_bytes that there is room for.
};

/// What a task wants of one device.
struct Needs {
  Index slab = 1;                ///< The best thickness of a slab, which is also the largest.
  Index slab_multiple = 1;       ///< Slabs waste nothing if their layers are a multiple of this.
  Index batch = 1;               ///< The best and largest batch, if the task `sums`.
  double layers_per_s = 1;       ///< An estimate of the speed, for sharing out the first slabs.
  Index useful_spare_bytes = 0;  ///< Optional memory that makes the worker faster.

  /// An upper bound on the memory that the worker allocates for tiles of some shape.
  std::function<MemoryUse(const TileShape&)> memory = [](const TileShape&) { return MemoryUse{}; };
};

/// A tile's arrays in the queue's memory.
struct Operands {
  std::vector<const std::byte*> inputs;  ///< Each points at the first layer of the tile's region.
  /// Each points at the slab's first layer. There are none if the task `keeps_slabs`.
  std::vector<float*> outputs;
  int accumulator = 0;
};

/// What a worker is given. Everything that it refers to outlives the worker.
struct WorkerContext {
  Queue& queue;
  TileShape shape;
  Timeline& timeline;
  std::stop_token stop;  ///< Once a stop is requested, the current tile is no longer wanted.
  /// Reports the fraction of a long tile that is done. It may throw Cancelled.
  std::function<void(double)> report;
};

/// Does a task's work on one device. For each slab, one thread calls begin(), then add() for each
/// tile in order, then end(). The calls come from inside the task arena that the worker may use,
/// and need only queue their work.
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

  /// These two are used only if the task `keeps_slabs`. Another thread calls wait() for each slab
  /// that has ended. Many threads then call read() for its layers, which count from the slab's
  /// first.
  virtual void wait(int /*accumulator*/) {}
  virtual void read(int /*accumulator*/, Index /*layer*/, std::span<float> /*out*/) {}

 protected:
  WorkerContext context_;
};

class Task {
 public:
  virtual ~Task() = default;

  /// The region of the inputs that a slab is made from. Its range of layers is never empty.
  [[nodiscard]] virtual Region region_of(Range slab) const = 0;

  /// The shape that holds any slab of this thickness with its whole region.
  [[nodiscard]] virtual TileShape shape_for(Index slab) const;

  /// Throws InputError if the task cannot run on that device.
  [[nodiscard]] virtual Needs needs(const Queue& queue) const = 0;

  [[nodiscard]] virtual std::unique_ptr<Worker> start(const WorkerContext& context) const = 0;

  /// How an output leaves a device. A lane that is not `alone` may be stopped and have its slab
  /// redone by another lane, so it never writes in place.
  [[nodiscard]] Route route(const Output& output, const Queue& queue, bool alone) const;

  /// Whether anything is staged, so that reading, working and writing should overlap.
  [[nodiscard]] bool uses_staging(const Queue& queue) const;

  Range layers;  ///< The layers of the outputs that are wanted.
  std::string_view layer_name = "slice";
  std::vector<Input> inputs;
  std::vector<Output> outputs;

  /// A slab is a sum over the inputs' layers, so its region can be cut into batches of them.
  bool sums = false;
  /// Workers hold the slabs of the single output in their own layout, and implement wait() and
  /// read().
  bool keeps_slabs = false;

  /// The memory that the job holds while this task runs, whatever the tiling. It counts against the
  /// budgets too.
  MemoryUse resident;
};

}  // namespace conebeam
