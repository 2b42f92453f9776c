#include "conebeam/benchmark.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tbb/combinable.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <string_view>

#include "conebeam/error.hpp"
#include "conebeam/phantom.hpp"
#include "fbp/filter_view.hpp"

namespace conebeam {
namespace {

struct Standard {
  std::string_view name;
  Index views;
  Detector detector;
  double pitch;
  Size3 size;
  double voxel;
  double tilt;  ///< In degrees, both within the detector's plane and out of it.
};

constexpr std::array<Standard, 5> standards{{
    {"micro", 1440, {1024, 1024}, 0.4, {1024, 1024, 1024}, 0.25, 0},
    {"clinical", 360, {1024, 768}, 0.388, {600, 700, 800}, 0.3, 0},
    {"rabbit-1024", 496, {1248, 960}, 0.32, {1024, 1024, 1024}, 0.25, 0.86},
    {"rabbit-512", 496, {1248, 960}, 0.32, {512, 512, 512}, 0.5, 0.86},
    {"small", 360, {256, 256}, 1.6, {256, 256, 256}, 1, 0},
}};

constexpr double hounsfield_unit = 0.02 / 1000;  // In 1/mm.
constexpr double phantom_radius = 110;
constexpr Noise noise{.photons = 1e6, .seed = 1};
constexpr int probe_count = 65536;

Geometry geometry_of(const Standard& standard) {
  const Detector detector = standard.detector;
  std::vector<View> views = Geometry::circular({.angles = even_angles(standard.views),
                                                .detector = detector,
                                                .pixel = {standard.pitch, standard.pitch},
                                                .source_axis = 1000,
                                                .source_detector = 1500,
                                                .axis_tilt = standard.tilt})
                                .views();
  const double lean = radians(standard.tilt);
  for (View& view : views) {
    const Vec3 middle = view.pixel(detector.middle_column(), detector.middle_row());
    view.row_step =
        std::cos(lean) * view.row_step + std::sin(lean) * standard.pitch * view.normal();
    view.first_pixel = middle - detector.middle_column() * view.column_step -
                       detector.middle_row() * view.row_step;
  }
  return {detector, std::move(views)};
}

/// An array whose pages exist, touched by all threads since one would take seconds.
std::unique_ptr<float[]> make_array(Index pieces, Index piece_size) {
  auto array = std::make_unique_for_overwrite<float[]>(pieces * piece_size);
  tbb::parallel_for(Index{0}, pieces,
                    [&](Index k) { std::fill_n(&array[k * piece_size], piece_size, 0.0F); });
  return array;
}

/// Random voxels, in memory order.
std::vector<Index> choose_probes(const Grid& grid) {
  std::mt19937_64 random(1);
  std::vector<Index> probes(probe_count);
  for (Index& probe : probes) probe = Index(random() % grid.voxels());
  std::ranges::sort(probes);
  return probes;
}

/// What the reference device would give at those voxels.
std::vector<double> reference_values(const FdkProblem& problem, std::span<const Index> probes) {
  const FdkJob& job = problem.job;
  const Range rows{0, job.detector.rows};
  tbb::combinable<std::vector<double>> parts([&] { return std::vector<double>(probes.size()); });
  tbb::parallel_for(Index{0}, std::ssize(job.matrices), [&](Index view) {
    const reference::FilteredView filtered = filter_view(problem, view, rows);
    std::vector<double>& sums = parts.local();
    for (std::size_t k = 0; k < probes.size(); ++k) {
      const auto [line, x] = std::div(probes[k], job.size[0]);
      const auto [z, y] = std::div(line, job.size[1]);
      sums[k] += filtered.contribution({double(x), double(y), double(z)});
    }
  });
  std::vector<double> values(probes.size());
  parts.combine_each([&](const std::vector<double>& sums) {
    std::ranges::transform(values, sums, values.begin(), std::plus{});
  });
  return values;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return 0.5 * (values[(values.size() - 1) / 2] + values[values.size() / 2]);
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(standards.size());
  for (const Standard& standard : standards) names.emplace_back(standard.name);
  return names;
}

std::vector<BenchmarkResult> benchmark(const std::string& workload,
                                       const std::vector<FdkOptions>& variants, int repeats) {
  const auto* standard = std::ranges::find(standards, workload, &Standard::name);
  if (standard == standards.end()) {
    throw InputError(fmt::format("there is no workload '{}': choose from {}", workload,
                                 fmt::join(workload_names(), ", ")));
  }
  if (repeats < 1) throw InputError(fmt::format("repeats must be at least 1, not {}", repeats));
  if (variants.empty()) return {};

  const Grid grid{standard->size, {standard->voxel, standard->voxel, standard->voxel}};
  Scan scan = simulate(Phantom::shepp_logan(phantom_radius), geometry_of(*standard), noise);
  for (const FdkOptions& options : variants)
    Fdk(scan, grid, plain_fdk(options));  // Refuse before the wait.

  const Index pixels = standard->detector.pixels();
  const auto projections = make_array(standard->views, pixels);
  tbb::parallel_for(Index{0}, standard->views, [&](Index view) {
    scan.projections->read(view, {0, standard->detector.rows},
                           std::as_writable_bytes(std::span(&projections[view * pixels], pixels)));
  });
  scan.projections = array_source(
      std::span<const float>(projections.get(), standard->views * pixels), standard->detector);
  const std::vector<Index> probes = choose_probes(grid);
  const auto expected =
      reference_values(pose_problem(scan, grid, plain_fdk(variants.front())), probes);
  const auto voxels = make_array(grid.size[2], grid.slice_voxels());
  ArraySink sink({voxels.get(), std::size_t(grid.voxels())});

  std::vector<BenchmarkResult> results;
  for (const FdkOptions& options : variants) {
    for (const Index probe : probes) voxels[probe] = std::nanf("");
    Report report;
    std::vector<double> rates;
    std::vector<double> times;
    for (int run = 0; run < repeats; ++run) {
      const auto begin = std::chrono::steady_clock::now();
      report = Fdk(scan, grid, plain_fdk(options)).run(sink);
      times.push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count());
      rates.push_back(report.gups);
    }
    double squares = 0;
    for (std::size_t k = 0; k < probes.size(); ++k) {
      squares += std::pow(voxels[probes[k]] - expected[k], 2);
    }
    results.push_back({.workload = workload,
                       .device = report.devices.front().name,
                       .kernel = report.devices.front().kernel,
                       .precision = options.precision,
                       .gups = median(rates),
                       .rmse_hu = std::sqrt(squares / probe_count) / hounsfield_unit,
                       .host_to_host_s = median(times)});
  }
  return results;
}

}  // namespace conebeam
