#include "conebeam/fdk.hpp"

#include <algorithm>
#include <numeric>

#include "device/array_checks.hpp"
#include "device/registry.hpp"
#include "fbp/cone_survey.hpp"
#include "fbp/fdk_task.hpp"
#include "fbp/lanes.hpp"
#include "fbp/metal_patch.hpp"
#include "fbp/report.hpp"
#include "fbp/surveys.hpp"
#include "geometry/angles.hpp"
#include "geometry/footprint.hpp"
#include "support/host.hpp"
#include "views/device_array.hpp"
#include "views/resampling_kernels.hpp"

namespace conebeam {
namespace {

/// The host memory that does not depend on the tiling: the caller's scan, and the problem's copy.
Index resident_bytes(const FdkProblem& problem) {
  constexpr Index per_view = 4 * sizeof(View) + 2 * (sizeof(ProjectionMatrix) + sizeof(RayWeights));
  // Turning the views copies the flat and the dark again.
  const Index images = (problem.orbit.sideways ? 2 : 1) * problem.chain.held_bytes;
  const Index more = problem.helix ? sizeof(HelicalView) + sizeof(kernels::PixelMap) + 16 : 0;
  return (per_view + more) * std::ssize(problem.job.matrices) + images;
}

Queues private_queues(const std::vector<std::shared_ptr<const Device>>& devices) {
  Queues queues;
  for (const auto& device : devices) queues.push_back(device->private_queue());
  return queues;
}

}  // namespace

/// A problem with its devices and their plans.
struct PlannedFdk {
  PlannedFdk(FdkProblem posed, std::optional<ArrayRef<const float>> array, FdkOptions given,
             const std::function<MetalPatchJob()>& plan_metal = {})
      : options(std::move(given)),
        problem(std::move(posed)),
        surveys(problem),
        input(std::move(array)),
        described{.orbit = problem.orbit,
                  .notes = problem.notes,
                  .warnings = problem.warnings,
                  .extends_rows = problem.job.corrections.extension == cylinder_extension} {
    refuse_doubts(problem.warnings, options.force);
    if (plan_metal) metal = plan_metal();
    Discovery chosen =
        choose_devices(device_for(options.device, input ? input->place : Place{}), options.kernel);
    devices = make_plans(chosen.devices);

    for (const auto* notes : {&chosen.notes, &plan.notes}) {
      described.notes.insert(described.notes.end(), notes->begin(), notes->end());
    }
    describe_lanes(described, plan, devices, problem.slices);
  }

  /// Plans the reconstruction and, on the first device, the surveys that come before it.
  /// Returns the devices that are worth using, which the plans then refer to.
  std::vector<std::shared_ptr<const Device>> make_plans(
      const std::vector<std::shared_ptr<const Device>>& offered) {
    const Index slice_bytes = problem.job.slice_voxels() * Index{sizeof(float)};
    FdkTask task(problem, {.working_bytes = std::max(options.sink_slices, 0) * slice_bytes});
    task.resident.host = resident_bytes(problem) + surveys.table_bytes() + metal.bytes() +
                         std::max<Index>(options.sink_bytes, 0);
    const Queues queues = private_queues(offered);
    const MemoryUse opening{.host = problem.chain.source->layout().opening_bytes};
    const Budgets budgets{options.memory, options.device_memory, options.threads, options.processes,
                          larger(opening, task.resident + surveys.least(problem, *queues.front()))};
    plan = plan_task(task, queues, budgets);

    std::vector<std::shared_ptr<const Device>> used;
    used.reserve(plan.lanes.size());
    for (LanePlan& lane : plan.lanes) {
      used.push_back(offered[std::exchange(lane.queue, used.size())]);
    }
    surveys.plan(problem, private_queues({used.front()}), budgets, task.resident);
    return used;
  }

  /// `finish` is called once all slices are made, and gets the problem as the surveys completed it.
  [[nodiscard]] Report run(Output volume,
                           const std::function<void(const FdkProblem&)>& finish = {}) const {
    const auto begin = Timeline::Clock::now();
    const double survey_share = surveys.empty() ? 0 : 0.25;
    const auto progress_over = [&](double from, double to) -> Progress {
      return [=, this](double done) {
        return !options.progress || options.progress(std::lerp(from, to, done));
      };
    };
    const Queues queues = private_queues(devices);
    std::optional<FdkProblem> surveyed;
    if (!surveys.empty() || !metal.empty()) surveyed = problem;
    if (!metal.empty()) surveyed->metal = std::make_shared<MetalPatch>(metal.run());
    std::vector<Timeline::Span> survey_spans;
    if (!surveys.empty()) {
      survey_spans = surveys.run(*surveyed, queues, progress_over(0, survey_share));
    }

    const FdkTask task(surveyed ? *surveyed : problem, std::move(volume));
    std::vector<LaneResult> results = execute(task, queues, plan, progress_over(survey_share, 1));
    if (finish) finish(surveyed ? *surveyed : problem);
    std::ranges::copy(survey_spans, std::back_inserter(results.front().spans));
    std::vector<DeviceReport> shares;
    for (std::size_t lane = 0; lane < results.size(); ++lane) {
      const Queue& queue = *queues[plan.lanes[lane].queue];
      shares.push_back({queue.device(), task.kernels_of(queue), results[lane].layers});
    }
    return summarise({problem, options.corrections, task.bad_pixels(), shares, results, begin});
  }

  [[nodiscard]] Report run_into(VolumeSink& sink) const {
    return run({.write = [&sink](Index z, std::span<const float> slice) { sink.write(z, slice); }});
  }

  [[nodiscard]] Report run_into(const ArrayRef<float>& volume) const {
    require_size(volume.values.size(), Grid{problem.job.size});
    if (input) require_apart(*input, volume);
    if (volume.place.on_host()) {
      // Threads that copy from pinned buffers are quicker than a card's own copy to the array.
      ArraySink sink(volume.values);
      return run_into(sink);
    }
    const CardAccess card(volume.place);
    const auto write = [&](Index z, std::span<const float> slice) {
      card.copy(slice.data(), std::ssize(slice), &volume.values[z * slice.size()]);
    };
    float* const voxels = volume.values.data();
    const auto finish = [&](const FdkProblem& done) {
      if (!done.cone_terms && !done.metal && !done.fill) return;
      with_own_arena(thread_count(options.threads), [&] {
        if (done.cone_terms) done.cone_terms->apply(done.slices, voxels, card.queue());
        if (done.metal) done.metal->apply(voxels, done.job.slice_voxels(), card.queue());
        if (done.fill) done.fill->apply(done.slices, voxels, card.queue());
      });
    };
    return run({.write = write, .is_array = true, .place = volume.place, .array = voxels}, finish);
  }

  FdkOptions options;
  FdkProblem problem;
  FdkSurveys surveys;
  MetalPatchJob metal;
  std::optional<ArrayRef<const float>> input;  ///< The caller's array, if the scan is one.
  std::vector<std::shared_ptr<const Device>> devices;
  Plan plan;
  FdkPlan described;
};

struct Fdk::State : PlannedFdk {
  State(const Scan& scan, const Grid& grid, const FdkOptions& given)
      : PlannedFdk(with_cone_terms(pose_problem(scan, grid, given), grid, given),
                   array_under(*scan.projections), given,
                   [&] { return MetalPatchJob(scan, grid, given); }) {}
};

Fdk::Fdk(const Scan& scan, const Grid& grid, const FdkOptions& options) {
  with_own_arena(thread_count(options.threads),
                 [&] { state_ = std::make_unique<State>(scan, grid, options); });
}

Fdk::Fdk(Fdk&&) noexcept = default;
Fdk& Fdk::operator=(Fdk&&) noexcept = default;
Fdk::~Fdk() = default;

const FdkPlan& Fdk::plan() const { return state_->described; }

Report Fdk::run(VolumeSink& sink) const { return state_->run_into(sink); }

Report Fdk::run(const ArrayRef<float>& volume) const { return state_->run_into(volume); }

Report run_fdk_problem(FdkProblem problem, const ArrayRef<const float>& views,
                       const ArrayRef<float>& volume, const FdkOptions& options) {
  std::optional<PlannedFdk> planned;
  with_own_arena(thread_count(options.threads),
                 [&] { planned.emplace(std::move(problem), views, options); });
  return planned->run_into(volume);
}

FdkOptions plain_fdk(FdkOptions options) {
  options.force = options.keep_outside = true;
  options.corrections.truncation = options.corrections.truncation.value_or(false);
  return options;
}

Volume fdk(const Scan& scan, const Grid& grid, const FdkOptions& options) {
  const Fdk job(scan, grid, options);
  Volume volume{grid, std::vector<float>(grid.voxels())};
  job.run(volume.voxels);
  return volume;
}

Volume fdk(const Scan& scan) { return fdk(scan, choose_grid(scan.geometry)); }

Volume fdk(std::span<const float> projections, const Geometry& geometry, const Grid& grid,
           const FdkOptions& options) {
  return fdk({geometry, array_source(projections, geometry.detector()), std::nullopt}, grid,
             options);
}

}  // namespace conebeam
