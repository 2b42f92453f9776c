#include "solve/system.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "device/arithmetic_kernels.hpp"
#include "geometry/slab.hpp"
#include "run/scratch_routes.hpp"
#include "solve/slice_visibility.hpp"
#include "solve/supersampling.hpp"

namespace conebeam {
namespace {

/// For each slice, the rows whose rays meet it in any view. There is always at least one.
std::vector<Range> rows_meeting_slices(const System& system, const SliceVisibility& visibility) {
  std::vector<Range> rows(system.grid.size[2], {0, system.detector.rows});
  // If the views travel along the axis, each slice passes over the whole detector.
  const Range all_views{0, std::ssize(system.views)};
  const Index middle = std::ssize(rows) / 2;
  if (visibility.views_that_see({middle, middle + 1}) != all_views) return rows;
  // Rows move steadily from slice to slice only if the whole grid lies ahead of every source.
  const auto is_ahead = [&](const View& view) {
    return std::isfinite(shadow_of(system.grid, view)[1].low);
  };
  if (!std::ranges::all_of(system.views, is_ahead)) return rows;
  tbb::parallel_for(Index{0}, std::ssize(rows), [&](Index z) {
    const Grid slice = slab_of(system.grid, {z, z + 1});
    ValueRange all{HUGE_VAL, -HUGE_VAL};
    for (const View& view : system.views) {
      const ValueRange shadow = shadow_of(slice, view)[1];
      all = {std::min(all.low, shadow.low), std::max(all.high, shadow.high)};
    }
    const auto inside = [&](double row) {
      return Index(std::clamp(row, 0.0, double(system.detector.rows - 1)));
    };
    const Index first = inside(all.low);
    rows[z] = {first, std::max(first, inside(all.high + 1)) + 1};
  });
  return rows;
}

/// Applies A or Aᵀ. In the forward direction, a slab of the output is a run of views, summed over
/// batches of slices. In the adjoint, it is a run of slices, summed over batches of views. For a
/// batch of 2D problems, the layers of both arrays are the members, and a slab needs only its own.
class ProjectionTask final : public Task {
 public:
  ProjectionTask(const System& system, Direction direction, const float* in, float* out)
      : system_(system),
        forward_(direction == Direction::forward),
        visibility_(system.grid, system.detector, system.views) {
    const auto [width, height, slices] = system.grid.size;
    const Size3 volume{width, height, slices * system.members};
    const Size3 views =
        batched() ? Size3{system.detector.columns, std::ssize(system.views), system.members}
                  : system.view_box();
    const Size3 from = forward_ ? volume : views;
    const Size3 to = forward_ ? views : volume;
    input_layers_ = from[2];
    output_box_ = to;
    layers = {0, system.ring != nullptr ? system.ring->largest_share(to[2]) : to[2]};
    layer_name = forward_ && !batched() ? "view" : "slice";
    sums = !batched();
    inputs = {{.layer_bytes = from[0] * from[1] * Index{sizeof(float)},
               .is_array = true,
               .place = forward_ ? system.volume_place : system.views_place,
               .array = reinterpret_cast<const std::byte*>(in)}};
    outputs = {{.layer_floats = to[0] * to[1],
                .is_array = true,
                .place = forward_ ? system.views_place : system.volume_place,
                .array = out}};
    if (system.reads_bands && !forward_) {
      slice_rows_ = rows_meeting_slices(system, visibility_);
      inputs.front().row_bytes = system.detector.columns * Index{sizeof(float)};
    }
    if (system.scratch != nullptr) {
      read_by_layers(inputs.front(), *system.scratch);
      write_by_layers(outputs.front(), *system.scratch);
    }
    const Projection whole{system.grid, system.detector, system.views};
    planar_ = batched() || as_planar(whole).has_value();
    if (system.supersampled()) {
      const Detector rays = FineViews(system.grid, whole).detector;
      // A slab's shadow may round outwards by a ray on each side. A batch's members are never cut.
      fine_ = batched() ? rays : Detector{rays.columns + 2, rays.rows + 2};
    }
  }

  /// Computes the whole output. Under MPI, `layers` holds the largest share of any rank until this
  /// call, so that one plan suits all ranks.
  void run(const Plan& plan) {
    const cluster::Ring* ring = system_.ring;
    if (ring != nullptr) layers = ring->share(output_box_[2]);
    if (!layers.empty()) execute(*this, system_.queues, plan, system_.progress);
    if (ring == nullptr) return;
    const Output& output = outputs.front();
    Queue* holder = output.place.on_host() ? nullptr : system_.queues.front().get();
    if (system_.scratch != nullptr) holder = &system_.scratch->queue();
    ring->all_gather(output.array, output_box_[2], output.layer_floats, holder);
  }

  [[nodiscard]] Region region_of(Range slab) const override {
    if (batched()) return {slab};
    const Range seen =
        forward_ ? visibility_.slices_seen_by(slab) : visibility_.views_that_see(slab);
    return {seen.empty() ? Range{0, 1} : seen,
            slice_rows_.empty() ? Range{} : band_of(slice_rows_, slab)};
  }

  /// The shape allows for all input layers, because a plan is reused for subsets of the views and
  /// for other ranks' shares, whose regions differ.
  [[nodiscard]] TileShape shape_for(Index slab) const override {
    TileShape shape = Task::shape_for(slab);
    if (sums) shape.batch = input_layers_;
    return shape;
  }

  [[nodiscard]] Needs needs(const Queue& queue) const override {
    const Grid& grid = system_.grid;
    const Index views = std::ssize(system_.views);
    // Kernels index a tile's voxels with 32 bits.
    const Index slices = std::numeric_limits<std::int32_t>::max() / grid.slice_voxels();
    const Index kernel = kernel_bytes(queue);
    const double samples = samples_per_view(grid, fine_.value_or(system_.detector)) *
                           double(views * system_.members) / double(output_box_[2]);
    const Index general = queue.use_of(kernel).device > 0 || fine_ ? Index{384} << 20 : 0;
    return {.slab = batched()  ? std::min(slices, most_members)
                    : forward_ ? views
                               : slices,
            .batch = forward_ ? slices : views,
            .layers_per_s = 10 * queue.traits().samples_per_piece / samples,
            // Supersampled rays take half of the spare bytes.
            .useful_spare_bytes = std::max(general, (fine_ ? 2 : 1) * planar_bytes(queue)),
            .memory = [this, &queue, kernel](const TileShape& shape) {
              return queue.use_of(kernel + ray_bytes(batched() ? shape.slab : 1) +
                                  copy_bytes(queue, shape));
            }};
  }

  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override {
    return std::make_unique<TileProjector>(*this, context);
  }

 private:
  /// More members at once would be no faster, and would leave fewer views for each kernel call.
  static constexpr Index most_members = 256;

  class TileProjector final : public Worker {
   public:
    TileProjector(const ProjectionTask& task, const WorkerContext& context)
        : Worker(context), task_(task), has_planar_pair_(task.planar_bytes(context.queue) > 0) {}

    void begin(const Tile& whole, const Operands& arrays) override {
      context_.queue.for_each({task_.output_box_[0], task_.output_box_[1], whole.slab.size()},
                              kernels::Fill{arrays.outputs[0], 0});
    }

    void add(const Tile& tile, const Operands& arrays) override {
      const auto* in = reinterpret_cast<const float*>(arrays.inputs[0]);
      float* out = arrays.outputs[0];
      const System& system = task_.system_;
      if (task_.batched()) {
        ProjectorCall part = task_.part_of({0, std::ssize(system.views)}, {0, 1});
        part.members = tile.slab.size();
        part.member_stride = std::ssize(part.views) * part.detector.pixels();
        return apply(part, in, out, [&](Index done) { report(done, std::ssize(part.views)); });
      }
      const Range views = task_.forward_ ? tile.slab : tile.region.layers;
      const Range slices = task_.forward_ ? tile.region.layers : tile.slab;
      for (const SliceVisibility::VisibleRun& visible :
           task_.visibility_.visible_runs(views, slices)) {
        ProjectorCall part = task_.part_of(visible.views, visible.slices);
        if (!tile.region.rows.empty()) narrow(part, tile.region.rows);
        const Index before = visible.views.begin - views.begin;
        const Index pixel = before * part.detector.pixels();
        const Index voxel = (visible.slices.begin - slices.begin) * part.grid.slice_voxels();
        apply(part, in + (task_.forward_ ? voxel : pixel), out + (task_.forward_ ? pixel : voxel),
              [&](Index done) { report(before + done, views.size()); });
      }
      report(1, 1);
    }

   private:
    using ViewsDone = std::function<void(Index)>;

    void report(Index done, Index all) const { context_.report(double(done) / double(all)); }

    void apply(ProjectorCall part, const float* in, float* out, const ViewsDone& tell) const {
      Queue& queue = context_.queue;
      const Index least = task_.kernel_bytes(queue);
      const Index spare = context_.shape.spare_bytes;
      const Index for_rays = task_.fine_ ? spare / (least > 0 || has_planar_pair_ ? 2 : 1) : 0;
      part.scratch_bytes = least + spare - for_rays;
      if (!task_.fine_) {
        const Index most = views_per_piece(part, part.detector);
        return in_pieces(part, most, tell, [&](Range run, Index pixel) {
          ProjectorCall piece = part;
          piece.views = part.views.subspan(run.begin, run.size());
          task_.forward_ ? piece.project(queue, in, out + pixel)
                         : piece.project_back(queue, in + pixel, out);
        });
      }
      FineViews fine(task_.system_.grid, part);
      const Index most = views_per_piece(part, fine.detector);
      const Supersampler rays(queue, std::move(fine), part, most, for_rays);
      in_pieces(part, rays.batch(), tell, [&](Range run, Index pixel) {
        task_.forward_ ? rays.project(run, in, out + pixel)
                       : rays.project_back(run, in + pixel, out);
      });
    }

    /// Cuts the part's detector down to a band of its rows.
    void narrow(ProjectorCall& part, Range rows) {
      band_views_.assign(part.views.begin(), part.views.end());
      for (View& view : band_views_) view.first_pixel = view.pixel(0, double(rows.begin));
      part.views = band_views_;
      part.detector.rows = rows.size();
    }

    /// The views in a piece of a tile. Pieces are short enough for progress to be reported between
    /// them.
    [[nodiscard]] Index views_per_piece(const ProjectorCall& part, Detector rays) const {
      constexpr double planar_speedup = 8;
      const double samples =
          context_.queue.traits().samples_per_piece * (has_planar_pair_ ? planar_speedup : 1);
      double views = samples / (samples_per_view(part.grid, rays) * double(part.members));
      if (part.facet_arc > 0) {  // A device needs memory for each facet.
        constexpr double most_facets = 8192;
        const double width = double(part.detector.columns) * norm(part.views.front().column_step);
        views = std::min(views, most_facets / (1 + width / part.facet_arc));
      }
      return Index(std::clamp(views, 1.0, double(part.views.size())));
    }

    /// Calls work(run, first pixel) for each run of `length` of the part's views.
    void in_pieces(const Projection& part, Index length, const ViewsDone& tell,
                   const auto& work) const {
      for_each_piece({0, std::ssize(part.views)}, length, [&](Range run) {
        if (context_.stop.stop_requested()) return;
        work(run, run.begin * part.detector.pixels());
        tell(run.end);
      });
    }

    const ProjectionTask& task_;
    bool has_planar_pair_;
    std::vector<View> band_views_;
  };

  [[nodiscard]] bool batched() const { return system_.members > 1; }

  [[nodiscard]] ProjectorCall part_of(Range views, Range slices) const {
    return {{.grid = slab_of(system_.grid, slices),
             .detector = system_.detector,
             .views = system_.views.subspan(views.begin, views.size()),
             .precision = system_.precision,
             .facet_arc = system_.facet_arc}};
  }

  static double samples_per_view(const Grid& grid, Detector rays) {
    return double(rays.pixels()) * double(std::ranges::max(grid.size));
  }

  /// The least scratch memory of a device's projector. Both detectors are allowed for, since a
  /// subset of the views may need no supersampling.
  [[nodiscard]] Index kernel_bytes(const Queue& queue) const {
    return std::max(queue.least_scratch_bytes(system_.grid.size, system_.detector),
                    fine_ ? queue.least_scratch_bytes(system_.grid.size, *fine_) : 0);
  }

  /// The scratch memory that a device's planar projectors can use, or 0 if they are not used.
  [[nodiscard]] Index planar_bytes(const Queue& queue) const {
    if (!planar_) return 0;
    const Detector rays = fine_.value_or(system_.detector);
    const Index members = std::min(system_.members, most_members);
    const Size3 volume = system_.grid.size;
    return queue.useful_planar_bytes(
        {volume[0], volume[1], volume[2] * members},
        {rays.columns, rays.rows * members, std::ssize(system_.views)});
  }

  /// The CPU's projectors copy some planes of their part of the volume, storing each voxel twice.
  /// That is small beside a whole volume, but as large as a thin tile.
  [[nodiscard]] Index copy_bytes(const Queue& queue, const TileShape& shape) const {
    if (system_.scratch == nullptr || !queue.traits().in_host_memory) return 0;
    return 2 * (forward_ ? shape.batch : shape.slab) * system_.grid.slice_voxels() *
           Index{sizeof(float)};
  }

  /// The least memory of a Supersampler: the rays of one view, and a lattice for every view.
  [[nodiscard]] Index ray_bytes(Index members) const {
    if (!fine_) return 0;
    return members * fine_->pixels() * Index{sizeof(float)} +
           std::ssize(system_.views) * Index{sizeof(kernels::RayLattice)};
  }

  const System& system_;
  bool forward_;
  SliceVisibility visibility_;
  bool planar_;
  Index input_layers_;
  Size3 output_box_;
  std::vector<Range> slice_rows_;  ///< Empty unless the adjoint reads bands.
  /// A detector that holds any tile's rays, if pixels are supersampled.
  std::optional<Detector> fine_;
};

}  // namespace

bool System::supersampled() const {
  return std::ranges::any_of(views, [&](const View& view) {
    return std::ranges::max(rays_per_pixel(view, detector, grid)) > 1;
  });
}

bool stacks_as_slices(const Geometry& geometry, const Grid& grid) {
  const auto has_one_row_of_rays = [&](const View& view) {
    return rays_per_pixel(view, geometry.detector(), grid)[1] == 1;
  };
  return is_2d({grid, geometry.detector(), geometry.views()}) &&
         std::ranges::all_of(geometry.views(), has_one_row_of_rays);
}

MemoryUse System::least_memory() const {
  MemoryUse most;
  for (const Direction direction : {Direction::forward, Direction::adjoint}) {
    const ProjectionTask task(*this, direction, nullptr, nullptr);
    MemoryUse all;
    for (const auto& queue : queues) {
      const MemoryUse own = Tiler(task, *queue, queues.size() == 1).smallest().memory;
      all = {all.host + own.host, std::max(all.device, own.device)};
    }
    most = larger(most, all);
  }
  return most;
}

void System::plan(Direction direction, const Budgets& budgets, MemoryUse resident) {
  ProjectionTask task(*this, direction, nullptr, nullptr);
  task.resident = resident;
  plans.at(std::size_t(direction)) = plan_task(task, queues, budgets);
}

void System::forward(const float* x, float* y) const {
  ProjectionTask(*this, Direction::forward, x, y).run(plans.front());
}

void System::adjoint(const float* y, float* x) const {
  ProjectionTask(*this, Direction::adjoint, y, x).run(plans.back());
}

}  // namespace conebeam
