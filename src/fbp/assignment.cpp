#include "fbp/assignment.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/registry.hpp"
#include "fbp/survey.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

constexpr Index float_bytes = sizeof(float);

/// A device with less than this share of the speed would take more from the others, in threads
/// and in rows read twice, than it gave.
constexpr double least_share = 0.05;

struct Candidate {
  std::shared_ptr<const Device> device;
  std::string name;
  DeviceNeeds needs;
  LanePlan least;
};

Workload workload_of(const FdkProblem& problem, const FdkOptions& options) {
  const FdkJob& job = problem.job;
  const SourceLayout source = problem.scan.projections->layout();
  const bool has_tables =
      problem.scan.exposure || problem.corrections.rings || problem.corrections.outliers;
  return {.slice_rows =
              std::span(problem.slice_rows).subspan(problem.slices.begin, problem.slices.size()),
          .views = source.views,
          .detector = job.detector,
          .slice_voxels = job.size[0] * job.size[1],
          .row_bytes = job.detector.columns * sample_bytes(job.sample),
          .table_bytes = job.table_length * float_bytes,
          .exposure_row_bytes = has_tables ? 2 * job.detector.columns * float_bytes : 0,
          .read_bytes = source.working_bytes,
          .reads_bands = source.reads_bands,
          .live = source.live,
          .sink_slices = std::max(options.sink_slices, 0)};
}

/// What the scan and the problem hold however the job is split: the caller's copy and ours.
Index resident_bytes(const FdkProblem& problem) {
  constexpr Index per_view = 3 * sizeof(View) + sizeof(ProjectionMatrix) + sizeof(RayWeights) + 64;
  const auto& exposure = problem.scan.exposure;
  const Index exposure_values =
      exposure ? std::ssize(exposure->flat) + std::ssize(exposure->dark) : 0;
  return per_view * problem.scan.geometry.view_count() + 2 * exposure_values * float_bytes +
         survey_bytes(problem);
}

void drop_slow_devices(std::vector<Candidate>& candidates, std::vector<std::string>& notes) {
  const auto speed = [](const Candidate& candidate) { return candidate.needs.updates_per_s; };
  const double best = speed(*std::ranges::max_element(candidates, {}, speed));
  std::erase_if(candidates, [&](const Candidate& candidate) {
    if (speed(candidate) >= least_share * best) return false;
    notes.push_back(fmt::format(
        "left out {}: at about {:.1g}% of the fastest device's speed, it would slow the job down",
        candidate.name, 100 * speed(candidate) / best));
    return true;
  });
}

/// What is left of the host's budget for each lane, beyond its least plan.
Index spare_host_bytes(const FdkProblem& problem, const std::vector<Candidate>& candidates,
                       const FdkOptions& options) {
  const Index budget = options.memory;
  Index least = resident_bytes(problem) + std::max<Index>(options.sink_bytes, 0);
  for (const Candidate& candidate : candidates) least += candidate.least.host_bytes;
  // By default, half is left for the page cache and for other programs, unless the job needs it.
  const Index free = free_host_memory() / std::max(options.processes, 1);
  const Index limit = budget > 0 ? budget : std::max(free / 2, std::min(least, free));
  if (limit < least) {
    throw InputError(fmt::format("{} of {:.4g} MiB is too small: this job needs at least {} MiB",
                                 budget > 0 ? "the budget (--memory)" : "the free memory",
                                 double(limit) / (1 << 20), divide_up(least, 1 << 20)));
  }
  return (limit - least) / std::ssize(candidates);
}

/// A device that is listed twice shares its memory with itself.
Index device_bytes(const Candidate& candidate, const std::vector<Candidate>& candidates,
                   Index budget) {
  if (candidate.needs.in_host_memory) return 0;
  const Index lanes = std::ranges::count(candidates, candidate.name, &Candidate::name);
  return device_limit(candidate.name, budget, candidate.needs.free_memory,
                      lanes * candidate.least.device_bytes) /
         lanes;
}

}  // namespace

std::vector<Assignment> assign(const FdkProblem& problem,
                               const std::vector<std::shared_ptr<const Device>>& devices,
                               const FdkOptions& options, int threads,
                               std::vector<std::string>& notes) {
  if (options.memory < 0 || options.device_memory < 0) {
    throw InputError("a memory budget cannot be negative");
  }
  const Workload work = workload_of(problem, options);
  std::vector<Candidate> candidates;
  for (const auto& device : devices) {
    const DeviceNeeds needs = device->needs(problem.job);
    candidates.push_back({device, device->info().name, needs, smallest_plan(work, needs)});
  }
  drop_slow_devices(candidates, notes);

  const Index spare = spare_host_bytes(problem, candidates, options);
  std::vector<Assignment> assignments;
  for (const Candidate& candidate : candidates) {
    const Budget budget{candidate.least.host_bytes + spare,
                        device_bytes(candidate, candidates, options.device_memory), threads};
    const LanePlan plan = plan_lane(work, candidate.needs, budget).value_or(candidate.least);
    if (plan.capacity.slab_slices * 16 < std::min<Index>(problem.slices.size(), 128)) {
      notes.push_back(fmt::format("the budget leaves {} only {} slice(s) at a time, which is slow",
                                  candidate.name, plan.capacity.slab_slices));
    }
    const LaneTraits traits{plan.capacity.slab_slices, candidate.needs.slice_multiple,
                            candidate.needs.updates_per_s / double(work.slice_voxels * work.views)};
    assignments.push_back({candidate.device, plan, traits, threads});
  }
  return assignments;
}

}  // namespace conebeam
