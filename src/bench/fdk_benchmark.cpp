// Times FDK, and checks a sample of its voxels against the reference device's arithmetic.

#include <tbb/combinable.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "bench/workload.hpp"
#include "fbp/filter_view.hpp"

namespace conebeam::bench {
namespace {

/// Chooses random voxels to check, in memory order. For a parallel beam they lie in 16 slices,
/// spread from the first to the last, so that few rows have to be filtered in double. For a helix
/// they lie in the middle 64 slices, so that few views have to be filtered.
std::vector<Index> choose_voxels(const Workload& workload) {
  constexpr Index count = 65536;
  const Grid grid = workload.grid();
  if (workload.feed != 0) {
    const Index slices = std::min<Index>(64, grid.size[2]);
    std::vector<Index> voxels = choose_probes(count, slices * grid.slice_voxels());
    for (Index& voxel : voxels) voxel += (grid.size[2] - slices) / 2 * grid.slice_voxels();
    return voxels;
  }
  if (!workload.parallel || workload.laminography != 0) return choose_probes(count, grid.voxels());
  constexpr Index slices = 16;
  std::vector<Index> voxels = choose_probes(count, slices * grid.slice_voxels());
  for (Index& voxel : voxels) {
    const auto [slice, within] = std::div(voxel, grid.slice_voxels());
    voxel = slice * (grid.size[2] - 1) / (slices - 1) * grid.slice_voxels() + within;
  }
  return voxels;
}

/// A run of the chosen voxels, and the rows that they are seen in.
struct ProbeBand {
  Range probes;
  Range rows;
};

/// Voxels share a band if their slices' rows overlap.
std::vector<ProbeBand> bands_of(const FdkProblem& problem, std::span<const Index> voxels) {
  std::vector<ProbeBand> bands;
  for (Index k = 0; k < std::ssize(voxels); ++k) {
    const Range rows = problem.slice_rows[voxels[k] / problem.job.slice_voxels()];
    if (bands.empty() || overlap(bands.back().rows, rows).empty()) bands.push_back({{k, k}, rows});
    ProbeBand& band = bands.back();
    band.probes.end = k + 1;
    band.rows = {std::min(band.rows.begin, rows.begin), std::max(band.rows.end, rows.end)};
  }
  return bands;
}

/// What the reference device would give at those voxels.
std::vector<double> fdk_in_double(const FdkProblem& problem, std::span<const Index> voxels) {
  const FdkJob& job = problem.job;
  const std::vector<ProbeBand> bands = bands_of(problem, voxels);
  tbb::combinable<std::vector<double>> parts([&] { return std::vector<double>(voxels.size()); });
  const Range views = problem.views_of(
      {voxels.front() / job.slice_voxels(), voxels.back() / job.slice_voxels() + 1});
  tbb::parallel_for(views.begin, views.end, [&](Index view) {
    for (const auto& [probes, rows] : bands) {
      if (rows.empty()) continue;
      const reference::FilteredView filtered = filter_view(problem, view, rows);
      std::vector<double>& sums = parts.local();
      for (Index k = probes.begin; k < probes.end; ++k) {
        const auto [line, x] = std::div(voxels[k], job.size[0]);
        const auto [z, y] = std::div(line, job.size[1]);
        sums[k] += filtered.contribution({double(x), double(y), double(z)});
      }
    }
  });
  std::vector<double> values(voxels.size());
  parts.combine_each([&](const std::vector<double>& sums) {
    std::ranges::transform(values, sums, values.begin(), std::plus{});
  });
  return values;
}

}  // namespace

std::vector<BenchmarkResult> time_fdk(const Workload& workload,
                                      std::span<const FdkOptions> variants, int repeats) {
  const Grid grid = workload.grid();
  Scan scan = workload.scan();
  for (const FdkOptions& options : variants) {
    Fdk(scan, grid, plain_fdk(options));  // This throws for bad options before the slow work.
  }
  const HostArray views(scan);
  const std::vector<Index> probes = choose_voxels(workload);
  const auto expected =
      fdk_in_double(pose_problem(scan, grid, plain_fdk(variants.front())), probes);
  const HostArray volume(grid.size[2], grid.slice_voxels());
  const std::span voxels = volume.values();
  ArraySink sink(voxels);

  std::vector<BenchmarkResult> results;
  for (const FdkOptions& options : variants) {
    for (const Index probe : probes) voxels[probe] = std::nanf("");
    Report report;
    std::vector<double> rates;
    const double seconds = median_seconds(repeats, [&] {
      report = Fdk(scan, grid, plain_fdk(options)).run(sink);
      rates.push_back(report.gups);
    });
    double squares = 0;
    for (std::size_t k = 0; k < probes.size(); ++k) {
      squares += std::pow(voxels[probes[k]] - expected[k], 2);
    }
    results.push_back({.device = report.devices.front().name,
                       .kernel = report.devices.front().kernel,
                       .gups = median_of(rates),
                       .rmse_hu = std::sqrt(squares / double(probes.size())) / hounsfield_unit,
                       .host_to_host_s = seconds});
  }
  return results;
}

}  // namespace conebeam::bench
