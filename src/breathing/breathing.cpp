// Motion-compensated FDK of a breathing patient. It finds each view's phase, estimates the motion
// from small copies of the views, and reconstructs one volume for each phase.

#include "conebeam/breathing.hpp"

#include <fmt/format.h>

#include <deque>

#include "breathing/phase_task.hpp"
#include "breathing/signal.hpp"
#include "breathing/small_views.hpp"
#include "device/registry.hpp"
#include "fbp/cone_survey.hpp"
#include "fbp/lanes.hpp"
#include "fbp/metal_patch.hpp"
#include "fbp/report.hpp"
#include "fbp/surveys.hpp"
#include "support/host.hpp"
#include "support/prompt_release.hpp"

namespace conebeam {
namespace breathing {
namespace {

// The fractions of the whole job's progress at which reading and the motion search end.
constexpr double progress_after_reading = 0.1;
constexpr double progress_after_search = 0.5;

FdkProblem pose_checked(const Scan& scan, const Grid& grid, const BreathingOptions& breathing,
                        const FdkOptions& options) {
  check_options(breathing, scan.geometry.view_count());
  if (options.prefiltered) throw InputError("--phases cannot use prefiltered views");
  if (const OrbitPath path = analyse_orbit(scan.geometry).path; path != OrbitPath::circle) {
    throw InputError("--phases needs a circular orbit, and this scan's is: " + to_string(path));
  }
  FdkProblem problem = with_cone_terms(pose_problem(scan, grid, options), grid, options);
  if (std::abs(dot(grid.axes[2], problem.orbit.axis)) < std::cos(radians(5))) {
    throw InputError("--phases needs a grid whose slices lie across the rotation axis");
  }
  // The small views take every row through the stage chain, so the surveys must cover all rows.
  std::ranges::fill(problem.slice_rows, Range{0, problem.job.detector.rows});
  return problem;
}

}  // namespace

/// Runs the steps from a scan to its phase volumes. The public methods are called in the order in
/// which they are declared.
class PhaseReconstruction {
 public:
  PhaseReconstruction(const Scan& scan, const Grid& grid, BreathingOptions breathing,
                      FdkOptions options)
      : grid_(grid),
        breathing_(std::move(breathing)),
        options_(std::move(options)),
        problem_(pose_checked(scan, grid, breathing_, options_)),
        bad_pixels_(problem_.chain),
        chosen_(choose_devices(options_.device, options_.kernel)),
        budgets_{options_.memory, options_.device_memory, options_.threads, options_.processes} {
    refuse_doubts(problem_.warnings, options_.force);
    // The phases' task has its own copy of the chain, with the flat, the dark and the surveys'
    // tables, so these count twice.
    held_.host = 2 * (problem_.chain.held_bytes + FdkSurveys(problem_).table_bytes());
    const Geometry small = SmallViewsTask(problem_.chain, problem_.orbit).geometry();
    view_bytes_.host = small.view_count() * small.detector().pixels() * Index{sizeof(float)};
  }

  /// Sets the least budget to what the later steps need, so that the first step refuses too small a
  /// budget and names one that is enough for all. The motion is not known yet, so it is taken to be
  /// that of a deep breath.
  void estimate_least_memory(const MetalPatchJob& metal) {
    held_.host += metal.bytes();
    const auto queue = chosen_.devices.front()->private_queue();
    const Geometry small = SmallViewsTask(problem_.chain, problem_.orbit).geometry();
    const std::vector<double> unknown(small.view_count());
    const MotionSearch search(small, extends_rows(), grid_.axes, unknown);
    const BreathingModel model =
        search.placeholder_model(problem_.orbit.field_radius * Vec3{0.05, 0.05, 0.1});
    const PhaseTask task(problem_, grid_, model, unknown, outputs_to_plan());
    budgets_.least = larger(held_ + view_bytes_ + search.memory(*queue),
                            held_with(model) + Tiler(task, *queue, true).smallest().memory);
  }

  void read_views() {
    Queues first;
    first.push_back(chosen_.devices.front()->private_queue());
    FdkSurveys surveys(problem_);
    SmallViewsTask task(problem_.chain, problem_.orbit);
    task.resident = held_ + view_bytes_;
    budgets_.least =
        larger(budgets_.least, task.resident + surveys.least(problem_, *first.front()));
    const Plan plan = plan_task(task, first, budgets_);
    surveys.plan(problem_, first, budgets_, task.resident);
    if (!surveys.empty()) surveys.run(problem_, first, progress_over(0, 0));
    views_ = task.allocate(bad_pixels_);
    execute(task, first, plan, progress_over(0, progress_after_reading));
    first.front()->finish();
    bad_pixels_.require_data();
  }

  const BreathingSignal& find_signal() {
    return signal_ = find_or_check_signal(*views_, problem_.orbit, breathing_);
  }

  void find_motion() {
    refuse_doubts(signal_.warnings, options_.force);
    const auto queue = chosen_.devices.front()->private_queue();
    const MotionSearch search(views_->geometry, extends_rows(), grid_.axes, signal_.phases);
    model_ =
        search.run(*queue, *views_, progress_over(progress_after_reading, progress_after_search));
    views_.reset();
  }

  void reconstruct_metal(const MetalPatchJob& metal) {
    if (metal.empty()) return;
    problem_.metal = std::make_shared<MetalPatch>(metal.run());
    problem_.notes.emplace_back(
        "metal is put back in every phase as all the views together show it, so any that moves is "
        "smeared");
  }

  void plan_phases() {
    PhaseTask task(problem_, grid_, model_, signal_.phases, outputs_to_plan());
    task.resident = held_with(model_);
    plan_ = plan_task(task, queues(), budgets_);

    described_ = {.orbit = problem_.orbit, .extends_rows = extends_rows()};
    for (const auto* notes : {&problem_.notes, &signal_.notes, &chosen_.notes, &plan_.notes}) {
      described_.notes.insert(described_.notes.end(), notes->begin(), notes->end());
    }
    described_.notes.push_back(
        fmt::format("tissue moves along the axis by up to {:.2g} mm from its mean place",
                    model_.motion.reach().z));
    std::ranges::copy(signal_.warnings, std::back_inserter(problem_.warnings));
    described_.warnings = problem_.warnings;
    describe_lanes(described_, plan_, chosen_.devices, problem_.slices);
  }

  [[nodiscard]] Report run(std::span<VolumeSink* const> sinks) const {
    if (std::ssize(sinks) != breathing_.phases) {
      throw InputError(
          fmt::format("there are {} sinks for {} phases", sinks.size(), breathing_.phases));
    }
    const auto begin = Timeline::Clock::now();
    std::vector<Output> outputs;
    outputs.reserve(sinks.size());
    for (VolumeSink* sink : sinks) {
      outputs.push_back({.write = [this, sink](Index z, std::span<const float> slice) {
        std::vector<float> finished(slice.begin(), slice.end());
        problem_.finish_slice(z, finished);
        sink->write(z, finished);
      }});
    }
    const PhaseTask task(problem_, grid_, model_, signal_.phases, std::move(outputs));
    const Queues all = queues();
    const std::vector<LaneResult> results =
        execute(task, all, plan_, progress_over(progress_after_search, 1));
    std::vector<DeviceReport> shares;
    shares.reserve(results.size());
    for (const LanePlan& lane : plan_.lanes) {
      const Queue& queue = *all[lane.queue];
      shares.push_back({queue.device(), task.kernel_of(queue), results[shares.size()].layers});
    }
    return summarise({problem_, options_.corrections, bad_pixels_, shares, results, begin});
  }

  /// The options for the metal's own reconstruction, which would otherwise set the progress back to
  /// 0.
  [[nodiscard]] FdkOptions silent_options() const {
    FdkOptions options = options_;
    options.progress = progress_over(progress_after_search, progress_after_search);
    return options;
  }

  [[nodiscard]] const FdkPlan& plan() const { return described_; }
  [[nodiscard]] const BreathingSignal& signal() const { return signal_; }

 private:
  [[nodiscard]] std::vector<Output> outputs_to_plan() const {
    const Index slice_bytes = grid_.slice_voxels() * Index{sizeof(float)};
    const Output phase{.working_bytes = (1 + std::max(options_.sink_slices, 0)) * slice_bytes};
    std::vector outputs(breathing_.phases, phase);
    return outputs;
  }

  [[nodiscard]] MemoryUse held_with(const BreathingModel& model) const {
    return held_ + MemoryUse{.host = model.bytes() + breathing_.phases * options_.sink_bytes};
  }

  [[nodiscard]] bool extends_rows() const {
    return problem_.job.corrections.extension == cylinder_extension;
  }

  [[nodiscard]] Queues queues() const {
    Queues all;
    all.reserve(chosen_.devices.size());
    for (const auto& device : chosen_.devices) all.push_back(device->private_queue());
    return all;
  }

  [[nodiscard]] Progress progress_over(double from, double to) const {
    return [=, this](double done) {
      return !options_.progress || options_.progress(std::lerp(from, to, done));
    };
  }

  Grid grid_;
  BreathingOptions breathing_;
  FdkOptions options_;
  FdkProblem problem_;
  BadPixelCount bad_pixels_;
  Discovery chosen_;
  Budgets budgets_;
  MemoryUse held_;        ///< The memory that is held throughout the job.
  MemoryUse view_bytes_;  ///< The small views, which are held until the motion is found.
  std::optional<alignment::ViewStack> views_;
  BreathingSignal signal_;
  BreathingModel model_;
  Plan plan_;
  FdkPlan described_;
};

}  // namespace breathing

BreathingSignal find_breathing(const Scan& scan, const BreathingOptions& breathing,
                               const FdkOptions& options) {
  BreathingSignal signal;
  with_own_arena(thread_count(options.threads), [&] {
    breathing::PhaseReconstruction job(scan, choose_grid(scan.geometry), breathing, options);
    job.read_views();
    signal = job.find_signal();
  });
  return signal;
}

struct BreathingFdk::State {
  std::optional<breathing::PhaseReconstruction> job;
};

BreathingFdk::BreathingFdk(const Scan& scan, const Grid& grid, const BreathingOptions& breathing,
                           const FdkOptions& options)
    : state_(std::make_unique<State>()) {
  // The budget holds only if what each step frees is gone before the next one starts.
  const PromptRelease release;
  with_own_arena(thread_count(options.threads), [&] {
    auto& job = state_->job.emplace(scan, grid, breathing, options);
    const MetalPatchJob metal(scan, grid, job.silent_options());
    job.estimate_least_memory(metal);
    job.read_views();
    job.find_signal();
    job.find_motion();
    job.reconstruct_metal(metal);
    job.plan_phases();
  });
}

BreathingFdk::BreathingFdk(BreathingFdk&&) noexcept = default;
BreathingFdk& BreathingFdk::operator=(BreathingFdk&&) noexcept = default;
BreathingFdk::~BreathingFdk() = default;

const FdkPlan& BreathingFdk::plan() const { return state_->job->plan(); }

const std::vector<double>& BreathingFdk::signal() const { return state_->job->signal().phases; }

Report BreathingFdk::run(std::span<VolumeSink* const> phases) const {
  return state_->job->run(phases);
}

PhaseVolumes breathing_fdk(const Scan& scan, const Grid& grid, const BreathingOptions& breathing,
                           const FdkOptions& options) {
  const BreathingFdk job(scan, grid, breathing, options);
  PhaseVolumes volumes{grid, breathing.phases,
                       std::vector<float>(breathing.phases * grid.voxels())};
  std::deque<ArraySink> arrays;
  std::vector<VolumeSink*> sinks(volumes.phases);
  for (Index k = 0; k < volumes.phases; ++k) sinks[k] = &arrays.emplace_back(volumes.phase(k));
  job.run(sinks);
  return volumes;
}

}  // namespace conebeam
