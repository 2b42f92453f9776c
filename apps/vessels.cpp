#include "conebeam/vessels.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "conebeam/error.hpp"
#include "workbench.hpp"

namespace conebeam::cli {

void run_vessels(const VesselsArguments& arguments) {
  if (!arguments.mask && (!arguments.thresholds.empty() || arguments.smallest)) {
    throw InputError("--thresholds and --smallest need --mask");
  }
  Workbench bench(arguments.options);
  const auto images = bench.open_placed(arguments.input);
  const VolumeSource volume(images);
  const Grid& grid = volume.grid();

  Tee outputs;
  outputs.sinks = {&bench.add_volume("--output", arguments.output, grid)};
  if (const auto& path = arguments.preview) {
    outputs.sinks.push_back(
        &bench.add("--preview", *path, [&] { return create_projection_preview(*path, grid); }));
  }
  std::optional<VolumeTarget> best_scale;
  if (arguments.best_scale)
    best_scale = bench.add_volume("--best-scale", *arguments.best_scale, grid);
  std::optional<Hysteresis> hysteresis;
  VolumeFile* mask = nullptr;
  if (arguments.mask) {
    Thresholds thresholds{.smallest = arguments.smallest.value_or(1)};
    if (const auto& given = arguments.thresholds; !given.empty()) {
      thresholds.low = given.front();
      thresholds.high = given.back();
    }
    if (thresholds.high > 1) throw InputError("--thresholds cannot pass 1, as no vesselness does");
    outputs.sinks.push_back(&hysteresis.emplace(grid.size, thresholds));
    mask = &bench.add_volume("--mask", *arguments.mask, grid,
                             {.type = PixelType::uint8, .unit = Unit::none, .whole_numbers = true});
  }

  vesselness(volume, outputs, arguments.vessels, best_scale, bench.processor());
  if (mask != nullptr) {
    const Index components = hysteresis->segment(*mask);
    bench.remarks.add({fmt::format("the mask has {} connected component(s)", components)}, {});
    if (components == 0) {
      bench.remarks.add(
          {}, {{"the mask is empty", "check --scales, --dark, --thresholds and --smallest"}});
    }
  }
  bench.commit();
}

}  // namespace conebeam::cli
