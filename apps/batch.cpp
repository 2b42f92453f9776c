// conebeam fdk and conebeam iterate, for several scans.

#include "conebeam/batch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "conebeam/devices.hpp"
#include "conebeam/error.hpp"
#include "console.hpp"

namespace conebeam::cli {
namespace {

void print_rows(const std::vector<BatchRow>& rows) {
  const std::vector<std::string> columns = columns_of(rows);
  std::vector<std::vector<std::string>> table{{"name", "result"}};
  table[0].insert(table[0].end(), columns.begin(), columns.end());
  for (const BatchRow& row : rows) {
    auto& line = table.emplace_back(std::vector{row.name, to_string(row.result)});
    for (const std::string& column : columns) line.push_back(row.value(column));
  }
  print_table(table);
}

}  // namespace

void run_batch(const ReconstructionArguments& arguments) {
  if (arguments.cluster->size() > 1) {
    throw InputError(
        "several ranks share one scan, and not a batch; give each process its own scans, "
        "with CONEBEAM_MPI=off");
  }
  Console console(arguments.options);
  std::size_t started = 0;
  const BatchJob batch{
      .scans = {arguments.scans.begin(), arguments.scans.end()},
      .options = arguments.options,
      .algorithm = arguments.algorithm,
      .settings = arguments.settings,
      .summary = arguments.summary,
      .redo = arguments.redo,
      .on_start =
          [&](const std::string& name) {
            console.say(fmt::format("scan {} of {}: {}", ++started, arguments.scans.size(), name));
          },
      .on_row =
          [&](const BatchRow& row) {
            if (row.result > BatchResult::skipped)
              return console.print("error: " + row.name + ": " + row.message);
            console.say((row.result == BatchResult::done ? "wrote " : "already finished: ") +
                        row.output.string());
          }};
  const auto [rows, summary] = run(batch, console.hooks());
  close_devices();
  if (!arguments.options.quiet.value_or(false)) print_rows(rows);
  console.say("wrote " + summary.string());

  const auto count = [&all = rows](BatchResult result) {
    return std::ranges::count(all, result, &BatchRow::result);
  };
  const std::string message = fmt::format("{} of {} scans gave no volume; {} says why",
                                          count(BatchResult::refused) + count(BatchResult::failed),
                                          rows.size(), summary.string());
  if (count(BatchResult::failed) > 0) throw Error(message);
  if (count(BatchResult::refused) > 0) throw InputError(message);
}

}  // namespace conebeam::cli
