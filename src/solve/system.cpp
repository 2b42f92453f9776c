#include "solve/system.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "device/arithmetic_kernels.hpp"
#include "solve/supersampling.hpp"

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
    if (system.supersampled()) {
      const Detector whole =
          FineViews(system.grid, {system.grid, system.detector, system.views}).detector;
      fine_ = {whole.columns + 2, whole.rows + 2};  // A slab's shadow may round the other way.
    }
  }

  [[nodiscard]] Region region_of(Range /*slab*/) const override { return {{0, input_layers_}}; }

  [[nodiscard]] Needs needs(const Queue& queue) const override {
    const Grid& grid = system_.grid;
    const Index views = std::ssize(system_.views);
    // Kernels index a tile's voxels with 32 bits.
    const Index slices = std::numeric_limits<std::int32_t>::max() / grid.slice_voxels();
    const MemoryUse scratch = queue.use_of(kernel_bytes(queue) + ray_bytes());
    const double samples = samples_per_view(grid, fine_.value_or(system_.detector)) *
                           double(views) / double(layers.size());
    const Index general = scratch.device > 0 || fine_ ? Index{384} << 20 : 0;
    const Index planar = planar_ ? queue.useful_planar_bytes(grid.size, system_.view_box()) : 0;
    return {.slab = forward_ ? views : slices,
            .batch = forward_ ? slices : views,
            .layers_per_s = 10 * queue.traits().samples_per_piece / samples,
            .useful_spare_bytes = std::max(general, planar),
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

    void add(const Tile& tile, const Operands& arrays) override {
      const System& system = task_.system_;
      Queue& queue = context_.queue;
      const Range views = task_.forward_ ? tile.slab : tile.region.layers;
      const Index least = task_.kernel_bytes(queue);
      const Index spare = context_.shape.spare_bytes;
      const Index for_rays = task_.fine_ ? spare / (least > 0 ? 2 : 1) : 0;
      const Projection part{slab_of(system.grid, task_.forward_ ? tile.region.layers : tile.slab),
                            system.detector, system.views.subspan(views.begin, views.size()),
                            least + spare - for_rays, system.precision};
      const auto* in = reinterpret_cast<const float*>(arrays.inputs[0]);
      float* out = arrays.outputs[0];
      if (!task_.fine_) {
        return in_pieces(part, views_per_piece(part, part.detector), [&](Range run, Index pixel) {
          Projection piece = part;
          piece.views = part.views.subspan(run.begin, run.size());
          task_.forward_ ? project_part(queue, piece, in, out + pixel)
                         : project_part_back(queue, piece, in + pixel, out);
        });
      }
      FineViews fine(system.grid, part);
      const Index most = views_per_piece(part, fine.detector);
      const Supersampler rays(queue, std::move(fine), part, most, for_rays);
      in_pieces(part, rays.batch(), [&](Range run, Index pixel) {
        task_.forward_ ? rays.project(run, in, out + pixel)
                       : rays.project_back(run, in + pixel, out);
      });
    }

   private:
    /// A tile's views are cut into pieces that are short enough to report between.
    [[nodiscard]] Index views_per_piece(const Projection& part, Detector rays) const {
      const double views =
          context_.queue.traits().samples_per_piece / samples_per_view(part.grid, rays);
      return Index(std::clamp(views, 1.0, double(part.views.size())));
    }

    /// Calls apply(a run of the part's views, its first pixel).
    void in_pieces(const Projection& part, Index length, const auto& apply) const {
      for_each_piece({0, std::ssize(part.views)}, length, [&](Range run) {
        if (context_.stop.stop_requested()) return;
        apply(run, run.begin * part.detector.pixels());
        context_.report(double(run.end) / double(part.views.size()));
      });
    }

    const ProjectionTask& task_;
  };

  static double samples_per_view(const Grid& grid, Detector rays) {
    return double(rays.pixels()) * double(std::ranges::max(grid.size));
  }

  /// The least that a device's own projector takes. A subset of the views may need no finer rays.
  [[nodiscard]] Index kernel_bytes(const Queue& queue) const {
    return std::max(queue.least_scratch_bytes(system_.grid.size, system_.detector),
                    fine_ ? queue.least_scratch_bytes(system_.grid.size, *fine_) : 0);
  }

  /// The least that a Supersampler takes: the rays of one view, and a lattice for each.
  [[nodiscard]] Index ray_bytes() const {
    if (!fine_) return 0;
    return fine_->pixels() * Index{sizeof(float)} +
           std::ssize(system_.views) * Index{sizeof(kernels::RayLattice)};
  }

  const System& system_;
  bool forward_;
  bool planar_ = as_planar({system_.grid, system_.detector, system_.views}).has_value();
  Index input_layers_;
  Size3 output_box_;
  std::optional<Detector> fine_;  ///< Holds the rays of any tile, if pixels need several.
};

}  // namespace

bool System::supersampled() const {
  return std::ranges::any_of(views, [&](const View& view) {
    return std::ranges::max(rays_per_pixel(view, detector, grid)) > 1;
  });
}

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
