#include "conebeam/stitch.hpp"

#include <fmt/format.h>

#include "job/tools/volume_context.hpp"

namespace conebeam {

StitchOutcome run(const StitchJob& job, const JobHooks& hooks) {
  job::VolumeContext context(job.options, hooks);
  std::vector<std::shared_ptr<const ImageStack>> stacks;
  for (const std::string& input : job.inputs) {
    stacks.push_back(context.open_placed(input));
    check_output(job.output, stacks.back()->all_files());
  }
  const Stitcher stitcher({stacks.begin(), stacks.end()}, context.processor());
  context.monitor().add(stitcher.notes(), {});

  const Grid& grid = stitcher.grid();
  VolumeOptions like = context.like(stacks.front(), job.output);
  if (const Interval range = stitcher.range();
      like.whole_numbers && !job::type_holds(like.type, range)) {
    context.monitor().note(
        fmt::format("the output is float32, since {} cannot hold {:.6g} to {:.6g}",
                    to_string(like.type), range.low, range.high));
    like.whole_numbers = false;
    like.type = PixelType::float32;
  }
  job::Tee outputs = context.add_with_preview(job.output, grid, like);
  stitcher.write(outputs);
  return {grid, stitcher.placements(), context.commit()};
}

}  // namespace conebeam
