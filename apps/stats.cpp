#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "conebeam/statistics.hpp"
#include "json.hpp"
#include "workbench.hpp"

namespace conebeam::cli {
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

void print_statistics(const Statistics& result, const std::vector<double>& percents) {
  fmt::print(
      "size  {}\ncount {}\nmin   {:.9g}\nmax   {:.9g}\nmean  {:.9g}\nstd   {:.9g}\nsum   {:.16g}\n",
      fmt::join(result.size, " x "), result.count, result.min, result.max, result.mean,
      result.deviation, result.sum);
  for (std::size_t k = 0; k < percents.size(); ++k)
    fmt::print("p{:<4g} {:.9g}\n", percents[k], result.percentiles[k]);
  if (const auto& against = result.comparison) {
    fmt::print("rmse  {:.9g}\nmax error {:.9g}\npsnr  {:.5g} dB\n", against->rmse,
               against->max_error, against->psnr);
  }
  const auto edge = [&](std::size_t k) {
    return std::lerp(result.histogram_range.low, result.histogram_range.high,
                     double(k) / double(result.histogram.size()));
  };
  for (std::size_t k = 0; k < result.histogram.size(); ++k) {
    fmt::print("{:12.6g} to {:12.6g}  {}\n", edge(k), edge(k + 1), result.histogram[k]);
  }
}

}  // namespace

void run_stats(const StatsArguments& arguments) {
  Workbench bench(arguments.options);
  const auto images = bench.open(arguments.images);
  const auto beside = [&](const std::optional<std::string>& path) -> std::optional<VolumeSource> {
    if (!path) return {};
    auto other = bench.open(*path);
    if (lie_apart(images->info(), other->info())) {
      bench.remarks.add(
          {}, {{*path + " lies elsewhere in the world, and voxels are paired by their indices",
                "'conebeam warp' puts it on the same grid", Severity::doubt}});
    }
    return other;
  };
  StatisticsOptions options{.mask = beside(arguments.mask),
                            .against = beside(arguments.against),
                            .bins = arguments.bins,
                            .percentiles = arguments.percentiles};
  if (const auto& b = arguments.box; !b.empty())
    options.box = {{{b[0], b[0] + b[3]}, {b[1], b[1] + b[4]}, {b[2], b[2] + b[5]}}};
  if (const auto& range = arguments.range; !range.empty()) options.range = {range[0], range[1]};

  const Statistics result = statistics(images, options, bench.processor());
  bench.commit();
  if (result.count == 0)
    bench.remarks.add(
        {}, {{"no voxel counts, so there is nothing to measure", "check --box and --mask"}});
  if (const auto& against = result.comparison; against && against->non_finite > 0) {
    bench.remarks.add({}, {{fmt::format("{} non-finite values of {} are left out of the comparison",
                                        against->non_finite, *arguments.against),
                            "check how it was made"}});
  }
  if (arguments.json) return fmt::print("{}", stats_json(result, arguments.percentiles));
  print_statistics(result, arguments.percentiles);
  if (result.non_finite > 0) {
    bench.remarks.add({}, {{fmt::format("{} non-finite values are left out", result.non_finite),
                            "check how the images were made"}});
  }
}

}  // namespace conebeam::cli
