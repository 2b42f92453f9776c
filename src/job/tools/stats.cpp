#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/tools.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {
namespace {

/// Whether two files that both state their place differ in it.
bool lie_apart(const ImageInfo& a, const ImageInfo& b) {
  if (!a.origin || !b.origin || a.size != b.size) return false;
  const Grid one = a.grid();
  const auto [x, y, z] = a.size;
  const std::array corners{Vec3{}, Vec3{double(x), 0, 0}, Vec3{0, double(y), 0},
                           Vec3{0, 0, double(z)}};
  return std::ranges::any_of(corners, [&](Vec3 corner) {
    return norm(one.position(corner) - b.grid().position(corner)) > 0.1 * norm(one.voxel);
  });
}

}  // namespace

Statistics run(const StatsJob& job, const JobHooks& hooks) {
  if (!job.box.empty() && job.box.size() != 6) throw InputError("--box: must be X,Y,Z,NX,NY,NZ");
  if (!job.range.empty() && job.range.size() != 2) throw InputError("--range: must be LO,HI");
  job::VolumeContext context(job.options, hooks);
  const auto images = context.open(job.images);
  const auto beside = [&](const std::optional<std::string>& path) -> std::optional<VolumeSource> {
    if (!path) return {};
    auto other = context.open(*path);
    if (lie_apart(images->info(), other->info())) {
      context.monitor().diagnose(
          {*path + " lies elsewhere in the world, and voxels are paired by their indices",
           "'conebeam warp' puts it on the same grid", Severity::doubt});
    }
    return other;
  };
  StatisticsOptions options{.mask = beside(job.mask),
                            .against = beside(job.against),
                            .bins = job.bins,
                            .percentiles = job.percentiles};
  if (const auto& b = job.box; !b.empty())
    options.box = {{{b[0], b[0] + b[3]}, {b[1], b[1] + b[4]}, {b[2], b[2] + b[5]}}};
  if (const auto& range = job.range; !range.empty()) options.range = {range[0], range[1]};

  const Statistics result = statistics(images, options, context.processor());
  if (result.count == 0)
    context.monitor().diagnose(
        {"no voxel counts, so there is nothing to measure", "check --box and --mask"});
  if (const auto& against = result.comparison; against && against->non_finite > 0) {
    context.monitor().diagnose(
        {fmt::format("{} non-finite values of {} are left out of the comparison",
                     against->non_finite, *job.against),
         "check how it was made"});
  }
  if (result.non_finite > 0) {
    context.monitor().diagnose({fmt::format("{} non-finite values are left out", result.non_finite),
                                "check how the images were made"});
  }
  return result;
}

}  // namespace conebeam
