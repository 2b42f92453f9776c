#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conebeam/job.hpp"

// Reconstructs many scans with one set of options. Each scan keeps its own geometry and finds its
// own "auto" values.

namespace conebeam {

enum class BatchResult {
  done,
  skipped,  ///< An earlier run made the same outputs from the same files and options.
  refused,  ///< The scan or an option is at fault, as with an InputError.
  failed,   ///< The machine is at fault, as with a full disk.
};

std::string to_string(BatchResult result);

/// The result for one scan, which is one row of the summary table.
struct BatchRow {
  std::string name;  ///< The text that stands for {name} in the options' paths.
  std::filesystem::path scan;
  std::filesystem::path output;
  BatchResult result = BatchResult::done;
  /// The grid and the values that were found, each with the name of its column in the summary.
  std::vector<std::pair<std::string, std::string>> values;
  std::string message;  ///< The error, or else any warnings.

  /// Returns the value in a column, or an empty string if this scan has none.
  [[nodiscard]] std::string value(const std::string& column) const;
};

/// Returns the names of the columns in which at least one row has a value.
std::vector<std::string> columns_of(const std::vector<BatchRow>& rows);

struct BatchJob {
  std::vector<std::filesystem::path> scans;
  /// These three fields are as in Job. Any path in the options may contain {name}. With several
  /// scans, every output path must contain it.
  ScanOptions options{};
  std::optional<Algorithm> algorithm{};
  std::optional<std::filesystem::path> settings{};
  /// Where the summary table is written, as CSV. Default: summary.csv, in the last folder of the
  /// output path that comes before {name}.
  std::optional<std::filesystem::path> summary{};
  bool redo = false;  ///< Also reconstructs the scans that an earlier run has finished.
  /// `on_start` is called with a scan's name when its work starts, and `on_row` with its result.
  std::function<void(const std::string&)> on_start{};
  std::function<void(const BatchRow&)> on_row{};
};

struct BatchOutcome {
  std::vector<BatchRow> rows;  ///< In the order of the scans.
  std::filesystem::path summary;
};

/// Whether a path holds {name}, and so asks for a batch.
bool has_name_field(const std::filesystem::path& path);

/// Reconstructs the scans in turn. An error in one scan goes into its row, and does not stop the
/// others. Throws InputError if the batch itself is wrong, and Cancelled if it is cancelled.
BatchOutcome run(const BatchJob& batch, const JobHooks& hooks = {});

}  // namespace conebeam
