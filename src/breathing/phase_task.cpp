#include "breathing/phase_task.hpp"

#include "geometry/footprint.hpp"
#include "geometry/slab.hpp"

namespace conebeam::breathing {
namespace {

Size3 margin_for(const Grid& grid, const MotionField& motion) {
  constexpr Index cubic_reach = 2;
  const Vec3 reach = motion.reach();
  Size3 margin{};
  for (int a = 0; a < 3; ++a) margin[a] = Index(std::ceil(reach[a] / grid.voxel[a])) + cubic_reach;
  return margin;
}

Grid widened(Grid grid, Size3 margin) {
  for (int a = 0; a < 3; ++a) grid.size[a] += 4 * margin[a];
  validate(grid);
  return grid;
}

/// The same reconstruction onto a grid that has more voxels on every side.
FdkProblem on_wide_grid(FdkProblem problem, const Grid& wide) {
  FdkJob& job = problem.job;
  const auto added = [&](int a) { return 0.5 * double(wide.size[a] - job.size[a]); };
  const Vec3 shift{added(0), added(1), added(2)};
  const Vec3 last{double(wide.size[0] - 1), double(wide.size[1] - 1), double(wide.size[2] - 1)};
  for (ProjectionMatrix& matrix : job.matrices) {
    for (LinearForm* form : {&matrix.column, &matrix.row, &matrix.depth}) {
      form->offset = (*form)(-shift);
    }
    if (!(values_over(matrix.depth, {}, last).low > 1e-3)) {
      throw InputError(
          "the grid, with the room that the motion needs, reaches the source: check the size, "
          "voxel and center");
    }
  }
  problem.slices.end += wide.size[2] - job.size[2];
  job.size = wide.size;
  job.wanted = {};
  problem.slice_rows = rows_of_slices(job.matrices, wide.size, job.detector.rows);
  return problem;
}

/// The same displacement, for a box whose first slice is z.
Displacement from_slice(Displacement place, Index z) {
  for (Rescaling* map : {&place.to_lattice, &place.to_source})
    map->offset[2] += map->scale[2] * float(z);
  return place;
}

/// The number of phase bins, from 12 to 24, at which the quickest tissue crosses about one voxel in
/// a bin. Irregular breathing blurs that tissue more than further bins could correct.
Index bins_for(const Grid& grid, const MotionField& motion) {
  const double voxels = 2 * std::numbers::pi * motion.reach().z / grid.voxel.z;
  return std::clamp<Index>(std::llround(voxels), 12, 24);
}

}  // namespace

class PhaseTask::Compensator final : public Worker {
 public:
  Compensator(const PhaseTask& task, const WorkerContext& context)
      : Worker(context),
        task_(task),
        queue_(context.queue),
        motion_(queue_, task.model_.motion, task.heights_),
        corrections_(queue_, task.model_.corrections),
        correction_(queue_.allocate(task.model_.grid.voxels())),
        partial_(allocate_slices(task.summed_slices(context.shape.slab))),
        reference_(allocate_slices(task.reference_slices(context.shape.slab))),
        fdk_(queue_, task.sorted_, capacity(), context.timeline, context.stop) {}

  void begin(const Tile& whole, const Operands& /*arrays*/) override {
    summed_grid_ = slab_of(task_.wide_, task_.summed_for(whole.slab));
    reference_grid_ = slab_of(task_.wide_, task_.reference_for(whole.slab));
    fdk_.begin(task_.summed_for(whole.slab));
    queue_.for_each(reference_grid_.size, kernels::Fill{reference_.get(), 0});
  }

  void add(const Tile& tile, const Operands& arrays) override {
    const Range views = tile.region.layers;
    const Index view_bytes = task_.inputs[0].bytes(tile.region.rows.size());
    const Index table_length = task_.sorted_.problem.job.table_length;
    for (const PhaseBin& bin : task_.sorted_.bins) {
      const Range some = overlap(bin.views, views);
      if (some.empty() || context_.stop.stop_requested()) continue;
      const Index skipped = some.begin - views.begin;
      fdk_.add({some, arrays.inputs[0] + skipped * view_bytes,
                reinterpret_cast<const float*>(arrays.inputs[1]) + skipped * table_length});
      if (some.end == bin.views.end) add_to_reference(bin.phase);
    }
    if (views.end == std::ssize(task_.sorted_.order)) make_phases(tile.slab, arrays.outputs);
  }

 private:
  [[nodiscard]] Memory allocate_slices(Index count) const {
    return queue_.allocate(count * task_.wide_.slice_voxels());
  }

  [[nodiscard]] Capacity capacity() const {
    const Index slab = context_.shape.slab;
    Index rows = 0;
    for (Index first = task_.layers.begin; first + slab <= task_.layers.end; ++first) {
      const Range slices = task_.summed_for({first, first + slab});
      rows = std::max(rows, band_of(task_.sorted_.problem.slice_rows, slices).size());
    }
    return {task_.summed_slices(slab), rows, context_.shape.batch};
  }

  /// Runs a warp a few slices at a time, so that a long one can be stopped. `kernel_for` takes the
  /// number of a piece's first voxel, and the piece's displacement. The time is reported as
  /// back-projection.
  void warp(const Grid& grid, const Displacement& place, const auto& kernel_for) {
    constexpr double samples_per_voxel = 16;  // A cubic's 64 taps are 16 bilinear samples.
    const double fit = queue_.traits().samples_per_piece / samples_per_voxel;
    const auto slices =
        Index(std::clamp(fit / double(grid.slice_voxels()), 1.0, double(grid.size[2])));
    context_.timeline.time(Step::backproject, 0, [&] {
      for_each_piece({0, grid.size[2]}, slices, [&](Range piece) {
        if (context_.stop.stop_requested()) return;
        queue_.for_each(
            {grid.size[0], grid.size[1], piece.size()},
            kernel_for(piece.begin * grid.slice_voxels(), from_slice(place, piece.begin)));
      });
      queue_.finish();
    });
  }

  void add_to_reference(double phase) {
    std::string kernel = fdk_.take(partial_.get());
    warp(reference_grid_, motion_.into_phase(phase, reference_grid_, summed_grid_),
         [&](Index first, const Displacement& place) {
           return AddWarped{
               &reference_[first], 0, 1, {{1}}, samples_of(partial_.get(), summed_grid_), place};
         });
    const std::scoped_lock lock(task_.mutex_);
    task_.kernels_[&queue_] = std::move(kernel);
  }

  void make_phases(Range slab, std::span<float* const> outputs) {
    const Grid& coarse = task_.model_.grid;
    const Grid grid = slab_of(task_.grid_, slab);
    for (std::size_t k = 0; k < outputs.size() && !context_.stop.stop_requested(); ++k) {
      const double phase = double(k) / double(outputs.size());
      queue_.for_each(coarse.size, SumTerms{correction_.get(), corrections_.get(), coarse.voxels(),
                                            terms, terms_at(phase)});
      warp(grid, motion_.into_reference(phase, grid, reference_grid_),
           [&](Index first, const Displacement& place) {
             return Warp{outputs[k] + first, samples_of(reference_.get(), reference_grid_), place,
                         samples_of(correction_.get(), coarse), rescaling(reference_grid_, coarse)};
           });
    }
  }

  const PhaseTask& task_;
  Queue& queue_;
  Deformation motion_;
  QueueArray<float> corrections_;
  Memory correction_;  ///< The Fourier series of `corrections_`, evaluated at one phase.
  Memory partial_;
  Memory reference_;
  PartialFdk fdk_;
  Grid summed_grid_;  ///< This grid and the next belong to the current slab.
  Grid reference_grid_;
};

PhaseTask::PhaseTask(const FdkProblem& problem, const Grid& grid, const BreathingModel& model,
                     std::span<const double> signal, std::vector<Output> phases)
    : grid_(grid),
      model_(model),
      margin_(margin_for(grid, model.motion)),
      wide_(widened(grid, margin_)),
      sorted_(on_wide_grid(problem, wide_), signal, bins_for(grid, model.motion)),
      plain_(sorted_.problem, {}),
      heights_(heights_seen(problem.chain.geometry, model.motion.lattice)) {
  layers = problem.slices;
  sums = true;
  inputs = {views_as_input(problem.chain.source, sorted_.order), plain_.inputs[1]};
  outputs = std::move(phases);
  for (Output& output : outputs) output.layer_floats = grid.slice_voxels();
}

Region PhaseTask::region_of(Range slab) const { return plain_.region_of(summed_for(slab)); }

TileShape PhaseTask::shape_for(Index slab) const {
  TileShape shape = plain_.shape_for(summed_slices(slab));
  shape.slab = slab;
  return shape;
}

Needs PhaseTask::needs(const Queue& queue) const {
  const Needs plain = plain_.needs(queue);
  const auto memory = [this, &queue, of_fdk = plain.memory](TileShape shape) {
    const Index slices = summed_slices(shape.slab) + reference_slices(shape.slab);
    const Index floats = slices * wide_.slice_voxels() + (1 + terms) * model_.grid.voxels() +
                         Deformation::floats(model_.motion.lattice) + std::ssize(sorted_.order);
    shape.slab = summed_slices(shape.slab);
    shape.accumulators = 1;
    return of_fdk(shape) + queue.use_of(floats * Index{sizeof(float)});
  };
  // Writing one slab overlaps the work on later ones, but each slab also has to compute its
  // margins. A GPU mostly waits for the writing, so it gets several slabs. A CPU is limited by the
  // work, so it gets one.
  const Index slabs = queue.traits().in_host_memory ? 1 : 4;
  return {.slab = std::max(divide_up(layers.size(), slabs), 4 * margin_[2]),
          .batch = plain.batch,
          .layers_per_s = plain.layers_per_s,
          .memory = memory};
}

std::unique_ptr<Worker> PhaseTask::start(const WorkerContext& context) const {
  return std::make_unique<Compensator>(*this, context);
}

std::string PhaseTask::kernel_of(const Queue& queue) const {
  const std::scoped_lock lock(mutex_);
  return kernels_[&queue];
}

}  // namespace conebeam::breathing
