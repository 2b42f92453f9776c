#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "console.hpp"
#include "json.hpp"

namespace conebeam::cli {
namespace {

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
  const StatsJob& job = arguments;
  const Statistics result = run(job, Console(job.options).hooks());
  if (arguments.json) {
    fmt::print("{}", stats_json(result, job.percentiles));
  } else {
    print_statistics(result, job.percentiles);
  }
}

}  // namespace conebeam::cli
