#include "conebeam/morphometry.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <atomic>

#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "morphometry/distance.hpp"
#include "morphometry/segmentation.hpp"
#include "morphometry/thickness.hpp"
#include "morphometry/threshold.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"
#include "volume/operation.hpp"

namespace conebeam {
namespace morphometry {
namespace {

void check_input(const VolumeSource& volume, const MorphometryOptions& options) {
  const auto& [x, y, z] = volume.grid().axes;
  if (std::max({std::abs(dot(x, y)), std::abs(dot(y, z)), std::abs(dot(z, x))}) > 1e-3) {
    throw InputError(volume.name +
                     " has a sheared grid; resample it first, with 'conebeam convert --like'");
  }
  if (options.threshold && !std::isfinite(*options.threshold))
    throw InputError("--threshold must be a finite number");
  if (options.smallest < 1) throw InputError("--smallest must be 1 or more");
  if (options.thickness && options.thickness->size())
    require_size(*options.thickness->size(), volume.grid());
}

struct MemoryPlan {
  int threads = 1;
  bool in_memory = false;  ///< The two working volumes fit in the budget too.
};

MemoryPlan plan_memory(const VolumeSource& volume, const Budgets& budgets) {
  const Grid& grid = volume.grid();
  const Index plane =
      (grid.size[0] + 4) * (std::max(grid.size[1], grid.size[2]) + 4) * Index{sizeof(float)};
  // Tracing holds ten planes, and has room for as many vertices and runs as fill thirty more.
  constexpr Index spools = Index{8} << 20;
  const Index tracing = 40 * plane;
  const Index thread = thickness_slices(grid.size) * plane + volume.working_bytes;
  const Index budget = budgets.host_limit(spools + std::max(tracing, thread)) - spools;
  const Index threads = std::min<Index>(thread_count(budgets.threads), budget / thread);
  const Index volumes = 2 * grid.voxels() * Index{sizeof(float)};
  return {int(threads), volumes + std::max(tracing, threads * thread) <= budget};
}

/// Reads the volume's values, less the threshold. Returns how many are not finite.
Index load_levels(const VolumeSource& volume, double threshold, FloatVolume& levels) {
  std::atomic<Index> non_finite = 0;
  tbb::parallel_for(Index{0}, volume.grid().size[2], [&](Index z) {
    check_cancelled();
    std::vector<float> slice(volume.grid().slice_voxels());
    volume.read(z, slice);
    for (float& value : slice) value = std::isfinite(value) ? value - float(threshold) : NAN;
    non_finite += std::ranges::count_if(slice, [](float level) { return std::isnan(level); });
    levels.set_slice(z, slice);
  });
  return non_finite;
}

}  // namespace
}  // namespace morphometry

Morphometry measure(const VolumeSource& volume, const MorphometryOptions& options,
                    const Processor& processor) {
  using namespace morphometry;
  check_input(volume, options);
  OperationSpec spec{{"measuring"}, {&volume}, {}, true};
  if (options.thickness) spec.outputs = {&*options.thickness};
  const VolumeOperation operation(processor, spec);
  operation.require_host();
  const MemoryPlan plan = plan_memory(volume, operation.budgets());

  Morphometry result;
  if (options.threshold) {
    result.threshold = *options.threshold;
  } else {
    Threshold found;
    with_threads(plan.threads, [&] { found = find_threshold(volume, processor); });
    const auto& [value, peaks, doubt] = found;
    if (doubt) operation.warn(*doubt);
    result.threshold = value;
    result.peaks = peaks;
    result.notes.push_back(fmt::format(
        "the threshold is {:.6g}, halfway between the histogram's peaks at {:.4g} and {:.4g}",
        value, peaks.low, peaks.high));
  }

  const Grid& grid = volume.grid();
  const auto scratch = options.scratch ? *options.scratch : std::filesystem::temp_directory_path();
  const auto folder = plan.in_memory ? std::nullopt : std::optional(scratch);
  with_threads(plan.threads, [&] {
    FloatVolume voxels(grid.size, folder);
    if (const Index count = load_levels(volume, result.threshold, voxels); count > 0) {
      result.notes.push_back(
          fmt::format("{} voxels that are not finite count as background", count));
    }
    operation.report(0.1);
    trace_material(voxels, grid, options, scratch, result);
    if (result.surface <= result.cut) {
      throw InputError(
          fmt::format("{} has {} at a threshold of {:.6g}, so it has no surface; check --threshold",
                      volume.name, result.surface > 0 ? "nothing but material" : "no material",
                      result.threshold));
    }
    operation.report(0.4);
    {
      FloatVolume spare(grid.size, folder);
      to_distances(voxels, spare, grid.voxel);
    }
    operation.report(0.7);
    find_thickness(voxels, MedialBalls(voxels, grid.voxel, scratch), grid.voxel, options.thickness,
                   result);
    operation.report(1);
  });
  if (result.cut > 0) {
    result.notes.push_back(
        fmt::format("the volume's faces cut the material in {:.4g} mm2, which count as surface but "
                    "do not limit its thickness",
                    result.cut));
  }
  return result;
}

}  // namespace conebeam
