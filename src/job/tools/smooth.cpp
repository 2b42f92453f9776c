#include "conebeam/smoothing.hpp"
#include "conebeam/tools.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {

Written run(const SmoothJob& job, const JobHooks& hooks) {
  const ScanOptions& options = job.options;
  job::VolumeContext context(options, hooks);
  const auto images = options.gaussian ? context.open_placed(job.input) : context.open(job.input);
  const VolumeSource volume(images);
  job::Tee outputs =
      context.add_with_preview(job.output, volume.grid(), context.like(images, job.output));
  smooth(volume, outputs, options.smoothing().value_or(Smoothing{}), context.processor());
  return context.commit();
}

}  // namespace conebeam
