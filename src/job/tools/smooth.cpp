#include "conebeam/smoothing.hpp"
#include "conebeam/tools.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {

Written run(const SmoothJob& job, const JobHooks& hooks) {
  const ScanOptions& options = job.options;
  job::VolumeContext context(options, hooks);
  const auto images = options.gaussian ? context.open_placed(job.input) : context.open(job.input);
  const VolumeSource volume(images);
  const VolumeOptions like = context.like(images, job.output);
  job::Tee outputs;
  outputs.sinks = {&context.add_volume("--output", job.output, volume.grid(), like)};
  if (const auto& path = options.preview) {
    outputs.sinks.push_back(&context.add(
        "--preview", *path, [&] { return create_preview(*path, volume.grid(), {}, like.unit); }));
  }
  smooth(volume, outputs, options.smoothing().value_or(Smoothing{}), context.processor());
  return context.commit();
}

}  // namespace conebeam
