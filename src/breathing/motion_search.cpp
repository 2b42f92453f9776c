#include "breathing/motion_search.hpp"

#include <algorithm>
#include <utility>

#include "breathing/flow.hpp"
#include "calibrate/sampling.hpp"
#include "volume/taps.hpp"

namespace conebeam::breathing {
namespace {

/// The number of voxels in a box around the field of view, at the finest level.
constexpr double finest_voxels = 3e5;

/// Each level's voxel size as a multiple of the finest, and its number of steps.
constexpr std::array<std::pair<double, int>, 3> search_levels{{{3, 6}, {1.7, 6}, {1, 3}}};

/// The fewest voxels across the field. A coarser level would not show a diaphragm.
constexpr double coarsest_width = 20;

MotionField on_lattice(Queue& queue, const MotionField& motion, const Grid& lattice) {
  const Index stride = 3 * lattice.voxels();
  if (motion.coefficients.empty()) return {lattice, std::vector<float>(waves * stride)};
  const QueueArray<float> from(queue, motion.coefficients);
  const QueueArray<float> to(queue, waves * stride);
  for (int wave = 0; wave < waves; ++wave) {
    const float* field = from.get() + 3 * motion.lattice.voxels() * wave;
    queue.for_each(lattice.size,
                   ResampleField{to.get() + wave * stride, samples_of(field, motion.lattice),
                                 rescaling(lattice, motion.lattice)});
  }
  return {lattice, to.read(waves * stride)};
}

/// Scales a wave by Wiener's factor 1 − noise / power, where the power is a local mean around each
/// voxel. Most of the field holds only noise and streaks, so the median power estimates the noise.
void apply_wiener_factor(Queue& queue, const CoarseProblem& problem, std::span<float> wave) {
  const Grid& grid = problem.grid;
  std::vector<float> power(wave.size());
  std::ranges::transform(wave, power.begin(), [](float x) { return x * x; });
  const QueueArray<float> squares(queue, power);
  const QueueArray<float> means(queue, grid.voxels());
  const auto [x, y, z] = grid.size;
  queue.convolve({int(x), int(y), int(z), {0, z}, {0, z}},
                 gaussian_taps(grid.voxel, grid, "the residual's window"), squares.get(),
                 means.get());
  power = means.read(grid.voxels());

  const std::vector<float> heights = field_heights(problem);
  std::vector<float> in_field;
  for (Index k = 0; k < grid.voxels(); ++k) {
    const Index slice = k / grid.slice_voxels();
    const float* ends = &heights[2 * (k % grid.slice_voxels())];
    if (float(slice) >= ends[0] && float(slice) <= ends[1]) in_field.push_back(power[k]);
  }
  constexpr float margin = 4;  // Streaks are uneven, and much stronger in some places.
  const float noise =
      in_field.empty() ? INFINITY : margin * calibration::quantile(std::move(in_field), 0.5);
  for (Index k = 0; k < grid.voxels(); ++k) wave[k] *= power[k] > noise ? 1 - noise / power[k] : 0;
}

}  // namespace

MotionSearch::MotionSearch(const Geometry& geometry, bool truncated,
                           const std::array<Vec3, 3>& axes, std::span<const double> phases) {
  const Orbit orbit = analyse_orbit(geometry);
  const Detector detector = geometry.detector();
  const double diameter = 2 * orbit.field_radius;
  const double finest = std::max(
      std::cbrt(diameter * diameter * orbit.field_height / finest_voxels), orbit.resolution);
  int steps = 0;  // A level that is skipped passes its steps on to the next.
  for (const auto& [scale, own_steps] : search_levels) {
    steps += own_steps;
    const double voxel = scale * finest;
    if (scale > 1 && voxel > diameter / coarsest_width) continue;
    const auto pixels = [&](double length, Index most) {
      return std::min<Index>(std::max<Index>(std::llround(length / voxel), 4), most);
    };
    const Detector size{pixels(double(detector.columns) * orbit.resolution, detector.columns),
                        pixels(orbit.field_height, detector.rows)};
    levels_.push_back({{alignment::with_pixels(geometry, size), truncated, axes, phases},
                       std::exchange(steps, 0)});
  }
}

MemoryUse MotionSearch::memory(const Queue& queue) const {
  const CoarseProblem& finest = levels_.back().problem;
  const Grid& grid = finest.grid;
  const Index motion = Deformation::floats(lattice_for(grid));
  constexpr Index each = sizeof(float);
  // The host has the level's views, the result, and what apply_wiener_factor() works with.
  const Index views = finest.geometry.view_count() * finest.geometry.detector().pixels();
  return ViewFit::memory(queue, finest) +
         queue.use_of((2 * motion + FlowSolver::floats(grid)) * each) +
         MemoryUse{.host = (views + 2 * motion + terms * grid.voxels()) * each};
}

BreathingModel MotionSearch::placeholder_model(Vec3 reach) const {
  const Grid& grid = levels_.back().problem.grid;
  const Grid lattice = lattice_for(grid);
  BreathingModel model{{lattice, std::vector<float>(3 * lattice.voxels() * waves)}, grid};
  for (int a = 0; a < 3; ++a) model.motion.coefficients[a] = float(reach[a]);
  return model;
}

BreathingModel MotionSearch::run(Queue& queue, const alignment::ViewStack& views,
                                 const Progress& progress) const {
  const auto work_of = [](const Level& level) { return double(level.problem.grid.voxels()); };
  double total = 2 * work_of(levels_.back());
  for (const Level& level : levels_) total += (1 + level.steps) * work_of(level);
  double done = 0;

  BreathingModel model{.grid = levels_.back().problem.grid};
  Volume reference;
  for (const Level& level : levels_) {
    const CoarseProblem& problem = level.problem;
    Deformation motion(queue, on_lattice(queue, model.motion, lattice_for(problem.grid)));
    ViewFit fit(queue, problem, alignment::reduced(views, problem.geometry.detector()), reference);
    FlowSolver flow(queue, problem);
    for (int step = 0; step <= level.steps; ++step) {
      if (!progress(done / total)) throw Cancelled();
      done += work_of(level);
      fit.compare(motion);
      fit.update_reference();
      fit.fade_streaks();
      // The first comparison mostly shows the detail that the coarser reference lacked, so it does
      // not update the motion.
      if (step > 0) flow.step(fit, motion);
    }
    model.motion = motion.read();
    if (&level != &levels_.back()) {
      reference = fit.read_reference();
      continue;
    }

    fit.compare(motion);
    fit.update_reference();
    fit.predict_artefacts(motion);
    model.corrections.resize(terms * model.grid.voxels());
    queue.copy(fit.residuals(), std::ssize(model.corrections), model.corrections.data());
  }
  for (int term = 1; term < terms; ++term) {
    const Index count = model.grid.voxels();
    apply_wiener_factor(queue, levels_.back().problem,
                        std::span(model.corrections).subspan(term * count, count));
  }
  return model;
}

}  // namespace conebeam::breathing
