#include "run/tiling.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

namespace conebeam {
namespace {

constexpr int most_staging_buffers = 3;

/// More writers than this would only compete for the memory bus, and keep their cores from reading.
constexpr Index most_writers = 8;

bool within(MemoryUse use, MemoryUse limit) {
  return use.host <= limit.host && use.device <= limit.device;
}

/// The largest power of two below a batch, or 0.
Index smaller_batch(Index batch) { return Index(std::bit_floor(std::size_t(batch - 1))); }

}  // namespace

Tiler::Tiler(const Task& task, const Queue& queue, bool alone)
    : task_(task),
      needs_(task.needs(queue)),
      on_host_(queue.traits().in_host_memory),
      overlaps_(!alone || task.uses_staging(queue)) {
  needs_.slab = std::min(needs_.slab, task.layers.size());
  for (const Input& input : task.inputs) input_routes_.push_back(input.route(queue));
  for (const Output& out : task.outputs) output_routes_.push_back(task.route(out, queue, alone));
}

Tiling Tiler::make(TileShape whole, const Choice& choice) const {
  const bool several_slabs = whole.slab < task_.layers.size();
  Tiling tiling{.shape = whole};
  TileShape& shape = tiling.shape;
  if (task_.sums) shape.batch = std::min(choice.batch, whole.batch);
  shape.accumulators = overlaps_ && several_slabs ? choice.accumulators : 1;
  shape.spare_bytes = choice.spare_bytes;

  // A device on the host works directly on the staging buffers. For a card, chunks of two layers
  // per thread balance the reading, and need little pinned memory, which is slow to allocate.
  const auto per_card = Index(std::bit_floor(2U * unsigned(choice.threads)));
  const bool gathers = !on_host_ && std::ranges::count(input_routes_, Route::staged) > 0;
  tiling.chunk = gathers ? std::min(shape.batch, per_card) : shape.batch;
  const bool one_chunk = !several_slabs && tiling.chunk == whole.batch;
  tiling.staging_buffers = one_chunk ? 1 : choice.staging_buffers;
  // A live input gets one reader, because more would block their cores while they waited for layers
  // to arrive.
  const bool live = std::ranges::any_of(task_.inputs, &Input::live);
  tiling.readers = live ? 1 : int(std::min<Index>(choice.threads, tiling.chunk));
  tiling.writers = int(std::min<Index>({choice.threads, shape.slab, most_writers}));

  Index host = 0;
  Index in_queue = 0;
  for (std::size_t k = 0; k < task_.inputs.size(); ++k) {
    const Input& input = task_.inputs[k];
    const bool staged = input_routes_[k] == Route::staged;
    if (staged) {
      host += tiling.staging_buffers * tiling.chunk * input.bytes(shape.rows) +
              tiling.readers * input.working_bytes;
    }
    if (staged ? !on_host_ : input_routes_[k] == Route::copied) {
      in_queue += round_up(shape.batch * input.bytes(shape.rows), sizeof(float));
    }
  }
  for (std::size_t k = 0; k < task_.outputs.size(); ++k) {
    if (output_routes_[k] == Route::in_place) continue;
    const Output& output = task_.outputs[k];
    const Index layer_bytes = output.layer_floats * Index{sizeof(float)};
    if (!task_.keeps_slabs) in_queue += shape.accumulators * shape.slab * layer_bytes;
    if (output_routes_[k] == Route::copied) continue;
    const bool buffered = task_.keeps_slabs || !on_host_;
    host += tiling.writers * (output.working_bytes + (buffered ? layer_bytes : 0));
  }
  tiling.memory = MemoryUse{.host = host} + MemoryUse::on(on_host_, in_queue + shape.spare_bytes) +
                  needs_.memory(shape);
  return tiling;
}

/// A rough running time, which only has to rank tilings. Its unit is the time that the device takes
/// to add to one value of a slab. A card is faster at that, so moving a byte costs a card more
/// units.
double Tiler::cost_of(const Tiling& tiling) const {
  const bool is_card = tiling.memory.device > 0;
  const double per_byte_prepared = is_card ? 50 : 10;
  const double per_byte_read = is_card ? 1000 : 2;
  const double per_value_written = is_card ? 2000 : 4;
  // The overhead of one batch's pass over a slab, per value.
  const double per_visit = double(std::min<Index>(needs_.batch, 256)) / 16;

  double values = 0;
  for (const Output& output : task_.outputs) values += double(output.layer_floats);
  double working = 0;
  double reading = 0;
  Region held;
  for_each_piece(task_.layers, tiling.shape.slab, [&](Range slab) {
    const Region region = task_.region_of(slab);
    const auto layers = double(region.layers.size());
    const Index batches = divide_up(region.layers.size(), tiling.shape.batch);
    if (task_.sums) {
      working += double(round_up(slab.size(), needs_.slab_multiple)) * values *
                 (layers + double(batches) * per_visit);
    }
    for (std::size_t k = 0; k < task_.inputs.size(); ++k) {
      const Input& input = task_.inputs[k];
      const double bytes = layers * double(input.bytes(region.rows.size()));
      working += bytes * per_byte_prepared;
      if (input_routes_[k] == Route::staged) {
        reading += (input.reads_bands ? bytes : 4 * layers * double(input.layer_bytes)) *
                   per_byte_read / tiling.readers;
      } else if (input_routes_[k] == Route::copied && (batches > 1 || region != held)) {
        working += bytes * per_byte_read / 4;
      }
    }
    held = region;
  });
  const double writing = double(task_.layers.size()) * values * per_value_written / tiling.writers;

  // Reading and writing overlap the work only with a second buffer each, and never perfectly.
  const double hidden_reading = reading * (tiling.staging_buffers > 1 ? 1 : 0);
  const double hidden_writing = writing * (tiling.shape.accumulators > 1 ? 1 : 0);
  return std::max({working, hidden_reading, hidden_writing}) + (reading - hidden_reading) +
         (writing - hidden_writing) + 0.1 * (working + hidden_reading + hidden_writing);
}

Tiling Tiler::smallest() const { return make(task_.shape_for(1), {1, 1, 1, 1, 0}); }

Tiling Tiler::ideal(int threads) const {
  return make(task_.shape_for(needs_.slab),
              {needs_.batch, threads, 2, most_staging_buffers, needs_.useful_spare_bytes});
}

std::optional<Tiling> Tiler::fastest(MemoryUse limit, int threads) const {
  const Tiling unlimited = ideal(threads);
  if (within(unlimited.memory, limit)) return unlimited;
  const MemoryUse least = smallest().memory;
  if (!within(least, limit)) return std::nullopt;
  const Index room = on_host_ ? limit.host - least.host : limit.device - least.device;
  const Index spare_bytes = std::min(needs_.useful_spare_bytes, room / 4);

  std::map<Index, TileShape> shapes;
  std::optional<Tiling> best;
  double lowest = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Choice& choice) {
    const auto with_slab = [&](Index slab) {
      if (!shapes.contains(slab)) shapes[slab] = task_.shape_for(slab);
      return make(shapes[slab], choice);
    };
    const auto fits = [&](Index slab) { return within(with_slab(slab).memory, limit); };
    Index slab = needs_.slab;
    if (!fits(slab)) {
      Index too_many = slab;
      for (slab = 0; too_many - slab > 1;) {
        const Index middle = (slab + too_many) / 2;
        (fits(middle) ? slab : too_many) = middle;
      }
      if (slab == 0) return;
      if (slab > needs_.slab_multiple) slab -= slab % needs_.slab_multiple;
    }
    const Tiling tiling = with_slab(slab);
    if (const double cost = cost_of(tiling); cost < lowest && within(tiling.memory, limit)) {
      lowest = cost;
      best = tiling;
    }
  };
  for (Index batch = task_.sums ? unlimited.shape.batch : 1; batch > 0;
       batch = smaller_batch(batch)) {
    for (int some = threads; some > 0; some /= 2) {
      for (int buffers = most_staging_buffers; buffers > 0; --buffers) {
        for (const int accumulators : {2, 1}) {
          consider({batch, some, accumulators, buffers, spare_bytes});
        }
      }
    }
  }
  return best ? best : smallest();
}

}  // namespace conebeam
