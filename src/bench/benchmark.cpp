// The standard workloads of the benchmark, and the choice of the function that times each.

#include "conebeam/benchmark.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "bench/workload.hpp"
#include "conebeam/error.hpp"
#include "device/device_group.hpp"

namespace conebeam {
namespace {

using bench::Workload;

struct StandardWorkload {
  std::string_view name;
  WorkloadKind kind;
  Workload whole;
  /// A smaller version for CPUs, on which the whole one would take minutes.
  std::optional<Workload> reduced{};
};

constexpr StandardWorkload pair_standard(std::string_view name, double roll, double lean) {
  return {name, WorkloadKind::pair,
          Workload{512, {512, 512}, 0.75, {512, 512, 512}, 0.5, roll, lean},
          Workload{64, {256, 256}, 1.5, {256, 256, 256}, 1, roll, lean}};
}

/// The scanner of `micro` at a helical pitch of 1, with pixels and voxels `binning` times as wide.
constexpr Workload micro_helix(Index binning) {
  const Index side = 1024 / binning;
  return {.views = 1620 / binning,
          .detector = {side, side},
          .pitch = 0.4 * double(binning),
          .size = {side, side, side},
          .voxel = 0.25 * double(binning),
          .arc = 2.25 * 360,
          .feed = 273};
}

/// A 64-row medical scanner at a helical pitch of 1, with 1152 views a turn.
constexpr Workload clinical_helix(Index slices) {
  const Index views = 1152 * (slices + 112) / 64;
  return {.views = views,
          .detector = {736, 64},
          .pitch = 1.2858,
          .size = {512, 512, slices},
          .voxel = 0.7,
          .arc = 360 * double(views) / 1152,
          .feed = 38.4,
          .source_axis = 595,
          .source_detector = 1085.6,
          .detector_radius = 1085.6,
          .row_pitch = 1.0947,
          .slice = 0.6};
}

/// The scanner of `micro` at 45°, and a flat grid that every view sees whole.
constexpr Workload laminography(Index binning, bool parallel) {
  return {.views = 1440 / binning,
          .detector = {1024 / binning, 1024 / binning},
          .pitch = 0.4 * double(binning) / (parallel ? 1.5 : 1),
          .size = {736 / binning, 736 / binning, 256 / binning},
          .voxel = 0.25 * double(binning),
          .parallel = parallel,
          .arc = 360,
          .laminography = 45};
}

constexpr StandardWorkload standards[]{
    {"micro", WorkloadKind::fdk, {1440, {1024, 1024}, 0.4, {1024, 1024, 1024}, 0.25}},
    {"clinical", WorkloadKind::fdk, {360, {1024, 768}, 0.388, {600, 700, 800}, 0.3}},
    {"rabbit-1024",
     WorkloadKind::fdk,
     {496, {1248, 960}, 0.32, {1024, 1024, 1024}, 0.25, 0.86, 0.86}},
    {"rabbit-512", WorkloadKind::fdk, {496, {1248, 960}, 0.32, {512, 512, 512}, 0.5, 0.86, 0.86}},
    {"small", WorkloadKind::fdk, {360, {256, 256}, 1.6, {256, 256, 256}, 1}},
    {"parallel",
     WorkloadKind::fdk,
     {1800, {2048, 256}, 0.125, {2048, 2048, 256}, 0.125, 0, 0, true},
     Workload{480, {736, 64}, 0.5, {512, 512, 64}, 0.5, 0, 0, true}},
    {"helix", WorkloadKind::fdk, micro_helix(1), micro_helix(4)},
    {"helix-clinical", WorkloadKind::fdk, clinical_helix(512), clinical_helix(32)},
    {"laminography", WorkloadKind::fdk, laminography(1, false), laminography(4, false)},
    {"laminography-parallel", WorkloadKind::fdk, laminography(1, true), laminography(4, true)},
    pair_standard("pair", 0, 0),
    pair_standard("pair-tilted", 0.86, 0.86),
    pair_standard("pair-rolled", 30, 0),
    {"lowdose",
     WorkloadKind::solver,
     {512, {512, 512}, 0.75, {512, 512, 512}, 0.5},
     Workload{64, {64, 64}, 6, {64, 64, 64}, 4}},
};

bool works_on_cpu(const FdkOptions& options, WorkloadKind kind) {
  // OpenCL has FDK's kernels, and leaves the projectors to the CPU.
  const DeviceGroup group(
      options.device, {.name = "workloads", .fdk_and_convolution_only = kind == WorkloadKind::fdk});
  return !group.devices.front()->info().gpu;
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(std::size(standards));
  for (const StandardWorkload& standard : standards) names.emplace_back(standard.name);
  return names;
}

std::vector<BenchmarkResult> benchmark(const std::string& workload,
                                       const std::vector<FdkOptions>& variants, int repeats) {
  const auto* standard = std::ranges::find(standards, workload, &StandardWorkload::name);
  if (standard == std::end(standards)) {
    throw InputError(fmt::format("there is no workload '{}': choose from {}", workload,
                                 fmt::join(workload_names(), ", ")));
  }
  if (repeats < 1) throw InputError(fmt::format("repeats must be at least 1, not {}", repeats));
  if (variants.empty()) return {};

  const bool reduced = standard->reduced && std::ranges::any_of(variants, [&](const auto& options) {
                         return works_on_cpu(options, standard->kind);
                       });
  const auto measure = std::array{bench::time_fdk, bench::time_pair, bench::time_solver}.at(
      std::size_t(standard->kind));
  auto results = measure(reduced ? *standard->reduced : standard->whole, variants, repeats);
  for (std::size_t k = 0; k < results.size(); ++k) {
    results[k].workload = workload;
    results[k].precision = variants[k].precision;
    results[k].kind = standard->kind;
    results[k].reduced = reduced;
  }
  return results;
}

}  // namespace conebeam
