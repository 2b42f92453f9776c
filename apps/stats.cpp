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

void print_statistics_table(const std::vector<StatsRow>& rows,
                            const std::vector<double>& percents) {
  const bool has_rois = rows.front().roi.has_value();
  const bool compares = rows.front().statistics.comparison.has_value();
  std::vector<std::vector<std::string>> table{
      {"file", "size", "count", "min", "max", "mean", "std"}};
  for (const double percent : percents) table[0].push_back(fmt::format("p{:g}", percent));
  if (compares) table[0].insert(table[0].end(), {"rmse", "max_error", "psnr"});
  if (has_rois) table[0].insert(table[0].begin() + 1, "roi");
  for (const auto& [file, roi, found] : rows) {
    auto& line = table.emplace_back(std::vector{file, fmt::format("{}", fmt::join(found.size, "x")),
                                                std::to_string(found.count)});
    std::vector numbers{found.min, found.max, found.mean, found.deviation};
    numbers.insert(numbers.end(), found.percentiles.begin(), found.percentiles.end());
    if (const auto& c = found.comparison)
      numbers.insert(numbers.end(), {c->rmse, c->max_error, c->psnr});
    for (const double number : numbers) line.push_back(fmt::format("{:.6g}", number));
    if (roi) line.insert(line.begin() + 1, *roi);
  }
  print_table(table);
}

}  // namespace

void run_stats(const StatsArguments& arguments) {
  StatsJob job = arguments;
  Console console(job.options);
  std::vector<StatsRow> rows;
  for (const std::string& input : arguments.inputs) {
    job.images = input;
    std::ranges::move(run_rows(job, console.hooks()), std::back_inserter(rows));
  }
  if (arguments.json) return fmt::print("{}", stats_json(rows, job.percentiles));
  if (rows.size() == 1) return print_statistics(rows.front().statistics, job.percentiles);
  if (job.bins == 0) return print_statistics_table(rows, job.percentiles);
  for (const auto& [file, roi, statistics] : rows) {
    fmt::print("file  {}{}\n", file, roi ? ", " + *roi : "");
    print_statistics(statistics, job.percentiles);
  }
}

}  // namespace conebeam::cli
