#include "solve/system.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "device/arithmetic_kernels.hpp"

namespace conebeam {
namespace {

Grid slab_of(Grid grid, Range slices) {
  const auto middle = [](Index size) { return 0.5 * double(size - 1); };
  grid.center = grid.position(
      {middle(grid.size[0]), middle(grid.size[1]), double(slices.begin) + middle(slices.size())});
  grid.size[2] = slices.size();
  return grid;
}

/// Going forward, a slab of the output is a run of views, summed over batches of slices. The
/// adjoint is the other way round.
class ProjectionTask final : public Task {
 public:
  ProjectionTask(const System& system, Direction direction, const float* in, float* out)
      : system_(system), forward_(direction == Direction::forward) {
    const Size3 from = forward_ ? system.grid.size : system.view_box();
    const Size3 to = forward_ ? system.view_box() : system.grid.size;
    input_layers_ = from[2];
    output_box_ = to;
    layers = {0, to[2]};
    layer_name = forward_ ? "view" : "slice";
    sums = true;
    inputs = {{.layer_bytes = from[0] * from[1] * Index{sizeof(float)},
               .is_array = true,
               .place = forward_ ? system.volume_place : system.views_place,
               .array = reinterpret_cast<const std::byte*>(in)}};
    outputs = {{.layer_floats = to[0] * to[1],
                .is_array = true,
                .place = forward_ ? system.views_place : system.volume_place,
                .array = out}};
  }

  [[nodiscard]] Region region_of(Range /*slab*/) const override { return {{0, input_layers_}}; }

  [[nodiscard]] Needs needs(const Queue& queue) const override {
    const Grid& grid = system_.grid;
    const Index views = std::ssize(system_.views);
    // Kernels index a tile's voxels with 32 bits.
    const Index slices = std::numeric_limits<std::int32_t>::max() / grid.slice_voxels();
    const MemoryUse scratch = queue.use_of(queue.least_scratch_bytes(grid.size, system_.detector));
    const double samples = samples_per_view(grid) * double(views) / double(layers.size());
    return {.slab = forward_ ? views : slices,
            .batch = forward_ ? slices : views,
            .layers_per_s = 10 * queue.traits().samples_per_piece / samples,
            .useful_spare_bytes = scratch.device > 0 ? Index{384} << 20 : 0,
            .memory = [scratch](const TileShape&) { return scratch; }};
  }

  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override {
    return std::make_unique<TileProjector>(*this, context);
  }

 private:
  class TileProjector final : public Worker {
   public:
    TileProjector(const ProjectionTask& task, const WorkerContext& context)
        : Worker(context), task_(task) {}

    void begin(const Tile& whole, const Operands& arrays) override {
      context_.queue.for_each({task_.output_box_[0], task_.output_box_[1], whole.slab.size()},
                              kernels::Fill{arrays.outputs[0], 0});
    }

    /// The tile's views are cut into pieces that are short enough to report between.
    void add(const Tile& tile, const Operands& arrays) override {
      const System& system = task_.system_;
      Queue& queue = context_.queue;
      const Range views = task_.forward_ ? tile.slab : tile.region.layers;
      const Grid slab = slab_of(system.grid, task_.forward_ ? tile.region.layers : tile.slab);
      const Index scratch =
          queue.least_scratch_bytes(system.grid.size, system.detector) + context_.shape.spare_bytes;
      const double per_piece = queue.traits().samples_per_piece / task_.samples_per_view(slab);
      const auto* in = reinterpret_cast<const float*>(arrays.inputs[0]);
      for_each_piece(
          views, Index(std::clamp(per_piece, 1.0, double(views.size()))), [&](Range some) {
            if (context_.stop.stop_requested()) return;
            const Projection piece{slab, system.detector,
                                   system.views.subspan(some.begin, some.size()), scratch};
            const Index offset = (some.begin - views.begin) * system.detector.pixels();
            if (task_.forward_) {
              queue.project(piece, in, arrays.outputs[0] + offset);
            } else {
              queue.project_back(piece, in + offset, arrays.outputs[0]);
            }
            context_.report(double(some.end - views.begin) / double(views.size()));
          });
    }

   private:
    const ProjectionTask& task_;
  };

  [[nodiscard]] double samples_per_view(const Grid& grid) const {
    return double(system_.detector.pixels()) * double(std::ranges::max(grid.size));
  }

  const System& system_;
  bool forward_;
  Index input_layers_;
  Size3 output_box_;
};

}  // namespace

MemoryUse System::least_memory() const {
  MemoryUse most;
  for (const Direction direction : {Direction::forward, Direction::adjoint}) {
    const ProjectionTask task(*this, direction, nullptr, nullptr);
    most = larger(most, Tiler(task, *queues.front(), true).smallest().memory);
  }
  return most;
}

void System::plan(Direction direction, const Budgets& budgets, MemoryUse resident) {
  ProjectionTask task(*this, direction, nullptr, nullptr);
  task.resident = resident;
  plans.at(std::size_t(direction)) = plan_task(task, queues, budgets);
}

void System::forward(const float* x, float* y) const {
  execute(ProjectionTask(*this, Direction::forward, x, y), queues, plans.front(), progress);
}

void System::adjoint(const float* y, float* x) const {
  execute(ProjectionTask(*this, Direction::adjoint, y, x), queues, plans.back(), progress);
}

}  // namespace conebeam
