#include "breathing/view_fit.hpp"

#include "breathing/view_fit_kernels.hpp"
#include "support/cancel.hpp"

namespace conebeam::breathing {
namespace {

/// The number of phase bins: twice the fewest that can tell the harmonics apart.
constexpr Index fitted_bins = 4 * Index{harmonics};

/// Differences between neighbouring voxels are faded if they are below this fraction of the
/// contrast, which is about 40 HU.
constexpr double faint_share = 0.04;
constexpr int fading_steps = 8;

/// A source of zeros. Posing an FdkProblem needs a source, but the fit supplies the views itself.
class BlankViews final : public ProjectionSource {
 public:
  explicit BlankViews(const Geometry& geometry)
      : layout_{geometry.detector(), geometry.view_count()} {}

  [[nodiscard]] SourceLayout layout() const override { return layout_; }
  void read(Index /*view*/, Range /*rows*/, std::span<std::byte> out) const override {
    std::ranges::fill(out, std::byte{});
  }

 private:
  SourceLayout layout_;
};

FdkProblem pose_padded(const Geometry& geometry, const alignment::ReprojectionPadding& surroundings,
                       const Grid& grid) {
  const Geometry padded = surroundings.padded_geometry(geometry);
  return pose_problem({padded, std::make_shared<BlankViews>(padded)}, grid,
                      plain_fdk({.precision = Precision::exact}));
}

Index largest_bin(const CoarseProblem& problem) {
  const auto size = [](const PhaseBin& bin) { return bin.views.size(); };
  return size(std::ranges::max(problem.sorted.bins, {}, size));
}

Capacity capacity_for(const Queue& queue, const CoarseProblem& problem) {
  const FdkJob& job = problem.sorted.problem.job;
  return {job.size[2], job.detector.rows,
          std::min(queue.fdk_needs(job).batch_views, problem.geometry.view_count())};
}

Index projector_bytes(const Queue& queue, const CoarseProblem& problem) {
  return queue.least_scratch_bytes(problem.grid.size, problem.surroundings.measured);
}

}  // namespace

CoarseProblem::CoarseProblem(const Geometry& views, bool truncated, const std::array<Vec3, 3>& axes,
                             std::span<const double> phases)
    : geometry(views),
      surroundings(views, truncated),
      grid{surroundings.grid.size, surroundings.grid.voxel, surroundings.grid.center, axes},
      sorted(pose_padded(views, surroundings, grid), phases, fitted_bins) {}

MemoryUse ViewFit::memory(const Queue& queue, const CoarseProblem& problem) {
  const FdkProblem& fdk = problem.sorted.problem;
  const Index pixels = problem.surroundings.measured.pixels();
  // The estimate allows for one bin that holds all views, so it does not depend on the signal.
  const Index floats =
      problem.geometry.view_count() *
          (2 * pixels + problem.surroundings.padded.pixels() + fdk.job.table_length) +
      (3 + terms) * problem.grid.voxels();
  const FdkNeeds device = queue.fdk_needs(fdk.job);
  const Capacity capacity = capacity_for(queue, problem);
  return queue.use_of(floats * Index{sizeof(float)} + projector_bytes(queue, problem)) +
         MemoryUse::on(device.in_host_memory, device.bytes(capacity, 1)) +
         ChainRunner::memory(queue, fdk.chain.segments, {capacity.band_rows, capacity.batch_views});
}

ViewFit::ViewFit(Queue& queue, const CoarseProblem& problem, const alignment::ViewStack& views,
                 const Volume& start)
    : queue_(queue),
      problem_(problem),
      space_(queue, problem.grid.size),
      measured_(queue.allocate(std::ssize(views.pixels))),
      projected_(queue.allocate(largest_bin(problem) * problem.surroundings.measured.pixels())),
      padded_(queue.allocate(largest_bin(problem) * problem.surroundings.padded.pixels())),
      reference_(space_.make()),
      partial_(space_.make()),
      residuals_(queue.allocate(terms * space_.size())),
      capacity_(capacity_for(queue, problem)),
      fdk_(queue, problem.sorted, capacity_, timeline_) {
  const FdkProblem& fdk = problem.sorted.problem;
  const Index pixels = problem.surroundings.measured.pixels();
  std::vector<float> table(fdk.job.table_length);
  tables_ = queue.allocate(views.geometry.view_count() * std::ssize(table));
  for (Index place = 0; const int view : problem.sorted.order) {
    views_.push_back(views.geometry.views()[view]);
    queue.copy(views.view(view).data(), pixels, &measured_[place * pixels]);
    fdk.fill_table(place, table);
    queue.copy(table.data(), std::ssize(table), &tables_[place++ * std::ssize(table)]);
  }
  fdk_.begin({0, grid_.size[2]});
  if (start.voxels.empty()) return;
  const QueueArray<float> voxels(queue, start.voxels);
  space_.each(ResampleVolume{residuals_.get(), samples_of(voxels.get(), start.grid),
                             rescaling(grid_, start.grid)});
  update_reference();
}

Volume ViewFit::read_reference() const {
  Volume volume{grid_, std::vector<float>(grid_.voxels())};
  queue_.copy(reference_.get(), grid_.voxels(), volume.voxels.data());
  return volume;
}

void ViewFit::reconstruct_residual(const PhaseBin& bin, const float* measured,
                                   const float* volume) {
  check_cancelled();
  const alignment::ReprojectionPadding& surroundings = problem_.surroundings;
  const auto [columns, rows] = surroundings.measured;
  const Index count = bin.views.size();
  queue_.for_each({columns, rows, count}, kernels::Fill{projected_.get(), 0});
  queue_.project({grid_, surroundings.measured, std::span(views_).subspan(bin.views.begin, count),
                  projector_bytes(queue_, problem_), Precision::exact},
                 volume, projected_.get());
  if (measured != nullptr) measured += bin.views.begin * columns * rows;
  queue_.for_each({surroundings.padded.columns, surroundings.padded.rows, count},
                  PadResidual{padded_.get(), measured, projected_.get(), int(columns), int(rows),
                              int(surroundings.left),
                              int(surroundings.padded.columns - columns - surroundings.left),
                              int(surroundings.top)});
  const Index table_length = problem_.sorted.problem.job.table_length;
  for_each_piece(bin.views, capacity_.batch_views, [&](Range batch) {
    const float* first = &padded_[(batch.begin - bin.views.begin) * surroundings.padded.pixels()];
    fdk_.add(
        {batch, reinterpret_cast<const std::byte*>(first), &tables_[batch.begin * table_length]});
  });
  fdk_.take(partial_.get());
}

const float* ViewFit::reference_at(double phase, Deformation& motion) {
  space_.each(Warp{partial_.get(), samples_of(reference_.get(), grid_),
                   motion.into_reference(phase, grid_, grid_)});
  return partial_.get();
}

void ViewFit::compare(Deformation& motion) {
  const auto [x, y, z] = grid_.size;
  queue_.for_each({x, y, terms * z}, kernels::Fill{residuals_.get(), 0});
  for (const PhaseBin& bin : problem_.sorted.bins) {
    reconstruct_residual(bin, measured_.get(), reference_at(bin.phase, motion));
    TermWeights weights = terms_at(bin.phase);
    for (int k = 1; k < terms; ++k) weights.of[k] *= 2;
    space_.each(AddWarped{residuals_.get(), space_.size(), terms, weights,
                          samples_of(partial_.get(), grid_),
                          motion.into_phase(bin.phase, grid_, grid_)});
  }
}

void ViewFit::update_reference() {
  space_.each(AddWithinCircle{reference_.get(), residuals_.get(), 0.5F * float(grid_.size[0])});
}

double ViewFit::contrast() const {
  const Moments values = queue_.measure({reference_.get(), grid_.voxels()});
  return values.sum > 0 ? values.squares / values.sum + values.mean() : 0;
}

void ViewFit::fade_streaks() {
  const auto edge = float(faint_share * contrast());
  const auto [x, y, z] = grid_.size;
  for (int step = 0; step < fading_steps && edge > 0; ++step) {
    space_.each(DiffuseFaint{partial_.get(), reference_.get(), {int(x), int(y), int(z)}, edge});
    std::swap(partial_, reference_);
  }
}

void ViewFit::predict_artefacts(Deformation& motion) {
  float* const sum = residuals_.get();
  space_.each(kernels::Fill{sum, 0});
  for (const PhaseBin& bin : problem_.sorted.bins) {
    // With no measured views, each of these is the negative of a bin's FDK.
    reconstruct_residual(bin, nullptr, reference_at(bin.phase, motion));
    space_.each(AddWarped{sum,
                          0,
                          1,
                          {{1}},
                          samples_of(partial_.get(), grid_),
                          motion.into_phase(bin.phase, grid_, grid_)});
    reconstruct_residual(bin, nullptr, reference_.get());
    space_.combine(sum, 1, sum, -1, partial_.get());
  }
}

}  // namespace conebeam::breathing
