#include "volume/slab_task.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/array_checks.hpp"

namespace conebeam {
namespace {

Input as_input(const VolumeSource& source) {
  Input input{.layer_bytes = source.grid().slice_voxels() * Index{sizeof(float)},
              .read =
                  [&source](Index z, Range, std::span<std::byte> out) {
                    source.read(z,
                                {reinterpret_cast<float*>(out.data()), out.size() / sizeof(float)});
                  },
              .working_bytes = source.working_bytes};
  if (const auto& array = source.array()) {
    input.is_array = true;
    input.place = array->place;
    input.array = reinterpret_cast<const std::byte*>(array->values.data());
  }
  return input;
}

Output as_output(const VolumeTarget& target, const Grid& grid) {
  if (target.size()) require_size(*target.size(), grid);
  Output output{
      .layer_floats = grid.slice_voxels(),
      .write = [&target](Index z, std::span<const float> slice) { target.write(z, slice); }};
  if (const auto& array = target.array()) {
    output.is_array = true;
    output.place = array->place;
    output.array = array->values.data();
  }
  return output;
}

}  // namespace

class SlabTask::SlabWorker final : public Worker {
 public:
  SlabWorker(const SlabTask& task, const WorkerContext& context) : Worker(context), task_(task) {}

  void add(const Tile& tile, const Operands& arrays) override {
    const auto [width, height, depth] = task_.size_;
    Slab slab{.queue = context_.queue,
              .layers = {int(width), int(height), int(depth), tile.region.layers, tile.slab},
              .outputs = arrays.outputs,
              .report = context_.report};
    for (const std::byte* input : arrays.inputs) {
      slab.inputs.push_back(reinterpret_cast<const float*>(input));
    }
    task_.work_(slab);
  }

 private:
  const SlabTask& task_;
};

SlabTask::SlabTask(std::span<const VolumeSource* const> sources,
                   std::span<const VolumeTarget* const> targets, const SlabNeeds& needs,
                   const SlabWork& work)
    : size_(sources.front()->grid().size), needs_(needs), work_(work) {
  const VolumeSource& first = *sources.front();
  for (const VolumeSource* source : sources) {
    if (source->grid().size != size_) {
      throw InputError(fmt::format("{} has {} voxels, but {} has {}", first.name,
                                   fmt::join(size_, " x "), source->name,
                                   fmt::join(source->grid().size, " x ")));
    }
    inputs.push_back(as_input(*source));
  }
  for (const VolumeTarget* target : targets) outputs.push_back(as_output(*target, first.grid()));
  layers = needs.slices.value_or(Range{0, size_[2]});
}

Region SlabTask::region_of(Range slab) const {
  return {overlap({slab.begin - needs_.halo, slab.end + needs_.halo}, {0, size_[2]})};
}

TileShape SlabTask::shape_for(Index slab) const {
  return {slab, std::min(slab + 2 * needs_.halo, size_[2])};
}

Needs SlabTask::needs(const Queue& queue) const {
  const Queue::Traits traits = queue.traits();
  const Index slice = size_[0] * size_[1];
  const Index margin = std::min(2 * needs_.halo, size_[2] - 1);
  const double slices_per_piece = traits.voxels_per_piece / needs_.effort / double(slice);

  // A slab is thin enough for regular reports of progress, but much thicker than its halo.
  const Index slices = std::min({std::max({Index(slices_per_piece), 3 * margin, Index{1}}),
                                 needs_.most_slices, traits.most_floats / slice - margin});
  if (slices < 1) throw InputError(fmt::format("a slab's slices do not fit on {}", queue.device()));
  return {.slab = slices,
          .layers_per_s = 10 * slices_per_piece,
          .memory = [this, &queue, slice](const TileShape& shape) {
            const Index bytes = shape.batch * slice * Index{sizeof(float)};
            return queue.use_of(needs_.scratch * bytes) +
                   (needs_.convolves ? queue.convolution_scratch(bytes) : MemoryUse{});
          }};
}

std::unique_ptr<Worker> SlabTask::start(const WorkerContext& context) const {
  return std::make_unique<SlabWorker>(*this, context);
}

}  // namespace conebeam
