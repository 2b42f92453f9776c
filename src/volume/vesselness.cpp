#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "conebeam/error.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/vessels.hpp"
#include "volume/operation.hpp"
#include "volume/taps.hpp"
#include "volume/vessel_kernels.hpp"

namespace conebeam {
namespace {

void check(const VesselOptions& options) {
  const auto positive = [](double value) { return value >= 1e-30 && value <= 1e30; };
  if (options.scales.empty() || options.scales.size() > 64 ||
      !std::ranges::all_of(options.scales, positive)) {
    throw InputError("--scales takes 1 to 64 numbers above 0");
  }
  if (!positive(options.alpha) || !positive(options.beta) || !positive(options.gamma.value_or(1))) {
    throw InputError("--alpha, --beta and --gamma must be above 0");
  }
}

double default_gamma(const VolumeSource& volume, const VolumeOperation& operation) {
  Moments all;
  operation.stream({}, [&](const Slab& slab) {
    all += slab.queue.measure({slab.inputs[0], slab.layers.held.size() * slab.layers.slice()});
  });
  if (all.non_finite > 0) refuse_non_finite(volume);
  if (all.min == all.max) throw InputError(volume.name + " is constant, so it shows no vessels");
  return std::sqrt(all.squares / double(all.count));
}

}  // namespace

void vesselness(const VolumeSource& in, const VolumeTarget& out, const VesselOptions& options,
                const std::optional<VolumeTarget>& best_scale, const Processor& processor) {
  check(options);
  const Grid& grid = in.grid();
  std::vector<Convolution> taps;
  Index halo = 0;
  for (const double scale : options.scales) {
    taps.push_back(gaussian_taps({scale, scale, scale}, grid, "--scales"));
    halo = std::max<Index>(halo, taps.back()[2].radius + kernels::Vesselness::halo);
  }

  OperationSpec spec{{.name = "vessel filters", .divisible = true}, {&in}, {&out}};
  if (best_scale) spec.outputs.push_back(&*best_scale);
  const VolumeOperation operation(processor, std::move(spec));
  // On a sheared grid the blur is wider along one diagonal, so a round vessel looks flat.
  const auto& [x, y, z] = grid.axes;
  if (std::abs(dot(unit(x), cross(unit(y), unit(z)))) < std::cos(radians(2.5))) {
    operation.warn(
        {in.name + " lies on a sheared grid, on which some vessels score too low",
         "'conebeam warp' with --like and an identity transform puts it on an upright one",
         Severity::doubt});
  }
  const SlabNeeds needs{
      .halo = halo, .effort = 8.0 * double(taps.size()), .convolves = true, .scratch = 1};
  if (!options.gamma) operation.check_budgets(needs);
  const double gamma =
      options.gamma
          ? *options.gamma
          : default_gamma(in, VolumeOperation(processor, {{"statistics"}, {&in}, {}, true}));

  operation.stream(needs, [&](const Slab& slab) {
    Queue& queue = slab.queue;
    Layers smoothing = slab.layers;
    Layers differences = slab.layers;
    const Range wanted = slab.layers.wanted;
    constexpr int reach = kernels::Vesselness::halo;
    smoothing.wanted = differences.held =
        overlap({wanted.begin - reach, wanted.end + reach}, {0, grid.size[2]});
    const Memory smoothed = queue.allocate(smoothing.wanted.size() * smoothing.slice());
    for (std::size_t k = 0; k < taps.size(); ++k) {
      slab.report(double(k) / double(taps.size()));
      if (!queue.convolve(smoothing, taps[k], slab.inputs[0], smoothed.get()))
        refuse_non_finite(in);
      const double scale = options.scales[k];
      queue.for_each(
          differences.box(),
          kernels::Vesselness{differences,
                              smoothed.get(),
                              slab.outputs[0],
                              best_scale ? slab.outputs[1] : nullptr,
                              k == 0,
                              float(scale),
                              {float(scale / grid.voxel.x), float(scale / grid.voxel.y),
                               float(scale / grid.voxel.z)},
                              float((options.dark ? 1 : -1) / (std::numbers::sqrt2 * gamma)),
                              float(0.5 / (options.alpha * options.alpha)),
                              float(0.5 / (options.beta * options.beta))});
    }
  });
}

Volume vesselness(const Volume& volume, const VesselOptions& options, const Processor& processor) {
  Volume result{volume.grid, std::vector<float>(volume.voxels.size())};
  vesselness(volume, result.voxels, options, {}, processor);
  return result;
}

}  // namespace conebeam
