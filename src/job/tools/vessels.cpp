#include "conebeam/vessels.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "conebeam/tools.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {

Written run(const VesselsJob& job, const JobHooks& hooks) {
  if (!job.mask && (!job.thresholds.empty() || job.smallest)) {
    throw InputError("--thresholds and --smallest need --mask");
  }
  if (!job.thresholds.empty() && job.thresholds.size() != 2)
    throw InputError("--thresholds: must be LOW,HIGH");
  job::VolumeContext context(job.options, hooks);
  const auto images = context.open_placed(job.input);
  const VolumeSource volume(images);
  const Grid& grid = volume.grid();

  job::Tee outputs;
  outputs.sinks = {&context.add_volume("--output", job.output, grid)};
  if (const auto& path = job.preview) {
    outputs.sinks.push_back(
        &context.add("--preview", *path, [&] { return create_projection_preview(*path, grid); }));
  }
  std::optional<VolumeTarget> best_scale;
  if (job.best_scale) best_scale = context.add_volume("--best-scale", *job.best_scale, grid);
  std::optional<Hysteresis> hysteresis;
  VolumeFile* mask = nullptr;
  if (job.mask) {
    Thresholds thresholds{.smallest = job.smallest.value_or(1)};
    if (const auto& given = job.thresholds; !given.empty()) {
      thresholds.low = given.front();
      thresholds.high = given.back();
    }
    if (thresholds.high > 1) throw InputError("--thresholds cannot pass 1, as no vesselness does");
    outputs.sinks.push_back(
        &hysteresis.emplace(grid.size, thresholds, job::folder_beside(*job.mask)));
    mask =
        &context.add_volume("--mask", *job.mask, grid,
                            {.type = PixelType::uint8, .unit = Unit::none, .whole_numbers = true});
  }

  vesselness(volume, outputs, job.vessels, best_scale, context.processor());
  if (mask != nullptr) {
    const Index components = hysteresis->segment(*mask);
    context.monitor().note(fmt::format("the mask has {} connected component(s)", components));
    if (components == 0) {
      context.monitor().diagnose(
          {"the mask is empty", "check --scales, --dark, --thresholds and --smallest"});
    }
  }
  return context.commit();
}

}  // namespace conebeam
