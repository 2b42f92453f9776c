#include "conebeam/fdk.hpp"

#include <tbb/task_arena.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/registry.hpp"
#include "fbp/device_array.hpp"
#include "fbp/pipeline.hpp"
#include "fbp/report.hpp"
#include "support/host.hpp"

namespace conebeam {

struct Fdk::State {
  FdkProblem problem;
  Progress progress;
  std::vector<Assignment> assignments;
  FdkPlan plan;
  std::optional<ArrayRef<const float>> input;  ///< The caller's array, if the scan is one.
};

Fdk::Fdk(const Scan& scan, const Grid& grid, const FdkOptions& options) {
  const int threads = thread_count(options.threads);
  tbb::task_arena(threads).execute([&] {
    FdkProblem problem = pose_problem(scan, grid, options);
    const Place place = problem.on_device ? problem.on_device->array.place : Place{};
    const Discovery chosen = choose_devices(device_for(options.device, place), options.kernel);
    FdkPlan plan{.orbit = problem.orbit, .notes = problem.notes, .warnings = problem.warnings};
    plan.notes.insert(plan.notes.end(), chosen.notes.begin(), chosen.notes.end());
    std::vector<Assignment> assignments =
        assign(problem, chosen.devices, options, threads, plan.notes);

    for (const Assignment& assignment : assignments) {
      const auto [slices, rows, views, accumulators] = assignment.plan.capacity;
      plan.devices.push_back(assignment.device->info().name);
      plan.lanes.push_back({plan.devices.back(), slices, rows, views, assignment.plan.host_bytes,
                            assignment.plan.device_bytes});
    }
    plan.slabs = (problem.slices.size() - 1) / plan.lanes.front().slab_slices + 1;
    state_ =
        std::make_unique<State>(State{std::move(problem), options.progress, std::move(assignments),
                                      std::move(plan), array_under(*scan.projections)});
  });
}

Fdk::Fdk(Fdk&&) noexcept = default;
Fdk& Fdk::operator=(Fdk&&) noexcept = default;
Fdk::~Fdk() = default;

const FdkPlan& Fdk::plan() const { return state_->plan; }

Report Fdk::run(VolumeSink& sink) const {
  const auto begin = Timeline::Clock::now();
  const FdkProblem& problem = state_->problem;
  const auto progress_over = [&](double from, double to) -> Progress {
    return [&progress = state_->progress, from, to](double done) {
      return !progress || progress(std::lerp(from, to, done));
    };
  };
  constexpr double survey_share = 0.25;
  std::optional<Survey> surveyed;
  if (survey_bytes(problem) > 0) {
    // No lane has made its buffers yet, so the survey can have the room for them.
    const Assignment& lane = state_->assignments.front();
    tbb::task_arena(lane.threads).execute([&] {
      surveyed = survey(problem, lane.plan.host_bytes, progress_over(0, survey_share));
    });
  }
  const auto survey_end = Timeline::Clock::now();

  auto results = run_pipeline(problem, surveyed, state_->assignments, sink,
                              progress_over(surveyed ? survey_share : 0, 1));
  if (surveyed) {
    results.front().spans.push_back({Stage::read, begin, survey_end, surveyed->bytes_read});
  }
  return summarise(problem, state_->assignments, results, begin);
}

Report Fdk::run(const ArrayRef<float>& volume) const {
  require_size(volume.values.size(), Grid{state_->problem.job.size});
  if (const auto input = state_->input) require_apart(*input, volume);
  if (volume.place.on_host()) {
    ArraySink sink(volume.values);
    return run(sink);
  }
  DeviceSink sink(volume);
  return run(sink);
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
