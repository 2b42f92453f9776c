#include "conebeam/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "conebeam/cancel.hpp"
#include "conebeam/error.hpp"
#include "conebeam/tools.hpp"
#include "io/text.hpp"
#include "job/batch/job_thread.hpp"
#include "job/batch/ledger.hpp"
#include "job/batch/names.hpp"
#include "job/input.hpp"
#include "job/options/merge.hpp"
#include "job/options/table.hpp"
#include "job/parts.hpp"
#include "job/protocol.hpp"
#include "job/read_ahead.hpp"
#include "job/scan/in_memory.hpp"

namespace conebeam {
namespace job {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> paths_in(const ScanOptions& options) {
  std::vector<fs::path> paths;
  map_paths(options, [&](const fs::path& path) { return paths.emplace_back(path); });
  return paths;
}

std::vector<fs::path> outputs_in(const ScanOptions& options) {
  return paths_in(select_options(options, names_output));
}

/// A digest of the outputs, with the files within those that are folders, and a header's data file.
std::string digest_of_outputs(const ScanOptions& options) {
  std::set<fs::path> files;
  for (const fs::path& output : outputs_in(options)) {
    files.insert(output);
    if (lower(output.extension().string()) == ".mhd")
      files.insert(fs::path(output).replace_extension(".raw"));
    std::error_code no_folder;
    for (const auto& entry : fs::recursive_directory_iterator(output, no_folder))
      files.insert(entry.path());
  }
  return digest_of({}, {files.begin(), files.end()});
}

/// Whether an option can change what is written, and not just how fast or how quietly.
bool shapes_result(const OptionInfo& option) {
  constexpr std::array others{"device", "threads", "memory", "device-memory",
                              "force",  "quiet",   "verbose"};
  return std::ranges::find(others, option.name) == others.end();
}

std::string digest_of_inputs(const Job& job, const std::vector<fs::path>& files) {
  const bool is_solved = job.algorithm == Algorithm::iterative || job.options.method;
  const ScanOptions options =
      map_paths(select_options(job.options, shapes_result), canonical_place);
  return digest_of(fmt::format("{} {}", is_solved, comparison_key(options)), files);
}

/// The columns of the summary. A value that the scan has no use for is left out.
std::vector<std::pair<std::string, std::string>> values_of(const JobReport& report) {
  const Grid& grid = report.grid;
  const auto [x, y, z] = grid.voxel;
  std::vector<std::pair<std::string, std::string>> values{
      {"size", fmt::format("{}", fmt::join(grid.size, " x "))},
      {"voxel_mm", x == y && y == z ? fmt::format("{:.7g}", x)
                                    : fmt::format("{:.7g} x {:.7g} x {:.7g}", x, y, z)}};
  const auto add = [&](const char* column, std::optional<double> value) {
    if (value) values.emplace_back(column, fmt::format("{:.6g}", *value));
  };
  const ScanOptions& found = report.settings.options;
  add("axis_column", number_of(found.axis_column));
  add("axis_tilt_deg", number_of(found.axis_tilt));
  if (report.scan.reversed) values.emplace_back("reversed", *report.scan.reversed ? "yes" : "no");
  add("i0", number_of(found.i0));
  if (found.beam_hardening && found.beam_hardening->value) {
    values.emplace_back("beam_hardening",
                        fmt::format("{:.5g}", fmt::join(*found.beam_hardening->value, " ")));
  }
  const auto corrections = names_in_force(found, [](const OptionInfo& option) {
    return option.group == "Corrections" && option.value.empty();
  });
  std::string switches;
  for (const std::string& name : corrections)
    switches += (switches.empty() ? "" : " ") + name.substr(2);
  if (!switches.empty()) values.emplace_back("corrections", switches);
  if (report.solver) add("weight", report.solver->weight);
  values.emplace_back("seconds", fmt::format("{:.2f}", report.wall_s));
  return values;
}

/// The same job with its scan opened, which also makes the searches for its geometry.
Job with_opened_scan(Job job, const JobHooks& hooks) {
  const CancelScope scope(hooks.cancelled);
  job.scan = open_input(job.scan, job.options);
  job.options = select_options(job.options, std::not_fn(acts_on_opening));
  return job;
}

class BatchRun {
 public:
  BatchRun(const BatchJob& batch, const JobHooks& hooks)
      : batch_(batch),
        hooks_(hooks),
        names_(scan_names(batch.scans)),
        shared_{{}, batch.options, batch.algorithm, true, nullptr, batch.settings} {
    check_options(batch.options);
    if (shared_.settings) shared_ = with_protocol(shared_, hooks);
    check_paths();
    const fs::path folder = fixed_folder(*shared_.options.output);
    make_folder(folder);
    if (hooks.before_writing) hooks.before_writing();
    ledger_.emplace(folder, batch.summary);
  }

  BatchOutcome run() {
    BatchOutcome outcome{.summary = ledger_->summary()};
    std::vector<LedgerEntry> entries(names_.size());
    std::unique_ptr<JobThread> next = launch(0, entries[0]);
    for (std::size_t k = 0; k < names_.size(); ++k) {
      const std::unique_ptr<JobThread> current =
          std::exchange(next, k + 1 < names_.size() ? launch(k + 1, entries[k + 1]) : nullptr);
      if (batch_.on_start) batch_.on_start(names_[k]);
      current->relay(hooks_, next.get());
      if (next) next->start_turn();
      ledger_->record(entries[k]);
      outcome.rows.push_back(entries[k].row);
      if (batch_.on_row) batch_.on_row(entries[k].row);
    }
    return outcome;
  }

 private:
  static void make_folder(const fs::path& folder) {
    std::error_code error;
    if (!folder.empty()) create_directories(folder, error);
    if (error) throw InputError(folder.string() + ": cannot be made: " + error.message());
  }

  /// Refuses outputs that would replace each other, or any of the scans.
  void check_paths() const {
    const ScanOptions& options = shared_.options;
    if (names_.empty()) throw InputError("the batch has no scans");
    if (!options.output)
      throw InputError("-o is missing: name the volumes, such as -o 'out/{name}.nii'");
    for (const fs::path& path : outputs_in(options)) {
      if (names_.size() == 1 || has_name_field(path)) continue;
      throw InputError(path.string() +
                       " would be written for every scan, so it needs {name} in it. For "
                       "the views of one scan, put a pattern in quotes");
    }
    if (names_.size() > 1 && options.images && !has_name_field(*options.images)) {
      throw InputError("--images would give every scan the same views, so it needs {name} in it");
    }
    std::set<fs::path> taken;
    for (const fs::path& scan : batch_.scans) taken.insert(canonical_place(scan));
    std::vector<fs::path> outputs;
    for (const std::string& name : names_) {
      std::ranges::copy(outputs_in(with_name(options, name)), std::back_inserter(outputs));
    }
    if (const auto& summary = batch_.summary) {
      if (lower(summary->extension().string()) != ".csv") {
        throw InputError("--summary: " + summary->string() + " must end in .csv");
      }
      check_output(*summary, paths_in(select_options(options, std::not_fn(names_output))));
      outputs.push_back(*summary);
    }
    for (const fs::path& output : outputs) {
      if (taken.insert(canonical_place(output)).second) continue;
      throw InputError(output.string() + " would replace one of the scans, or another output");
    }
  }

  /// Starts the work on a scan, which fills in its entry.
  std::unique_ptr<JobThread> launch(std::size_t k, LedgerEntry& entry) const {
    Job job = shared_;
    job.scan = batch_.scans[k];
    job.options = with_name(shared_.options, names_[k]);
    entry = ledger_->entry_for(*job.options.output);
    entry.row.name = names_[k];
    entry.row.scan = batch_.scans[k];
    entry.row.output = *job.options.output;
    return std::make_unique<JobThread>(
        [this, k, job, &entry](JobThread& thread) {
          const std::vector<fs::path> files = files_of(job);
          const std::string inputs = digest_of_inputs(job, files);
          if (std::exchange(entry.inputs, inputs) == inputs && !batch_.redo && !files.empty() &&
              entry.row.result <= BatchResult::skipped &&
              entry.outputs == digest_of_outputs(job.options)) {
            entry.row.result = BatchResult::skipped;
            return;
          }
          const std::jthread reading = read_ahead(files);
          // The first scan is opened while the card starts, and two would not fit one budget.
          const bool opens_ahead =
              k > 0 && !files.empty() && !job.options.memory && parts_of(job.scan).empty();
          reconstruct(job, opens_ahead, thread, entry);
        },
        hooks_.cancelled);
  }

  /// All files that a job would read, or none if they cannot be listed. Its run then says why.
  static std::vector<fs::path> files_of(const Job& job) try {
    std::vector<fs::path> scans;
    for (const auto& part : parts_of(job.scan)) scans.push_back(part.file);
    if (scans.empty()) scans.push_back(std::get<fs::path>(job.scan));
    std::vector<fs::path> files =
        paths_in(select_options(job.options, [](const OptionInfo& option) {
          return option.name == "like" || option.name == "patient-from" ||
                 option.name == "signal" || option.name == "poses";
        }));
    for (const fs::path& scan : scans) {
      std::ranges::copy(describe(scan, opening_options(job.options)).files,
                        std::back_inserter(files));
    }
    return files;
  } catch (const std::exception&) {
    return {};
  }

  void reconstruct(const Job& job, bool opens_ahead, JobThread& thread, LedgerEntry& entry) const {
    BatchRow& row = entry.row;
    const auto fail = [&](BatchResult result, const char* why) {
      row = {row.name, row.scan, row.output, result, {}, why};
    };
    try {
      const std::string origin = canonical_place(row.scan);
      if (!batch_.redo && !entry.origin.empty() && entry.origin != origin && exists(row.output)) {
        throw InputError(
            fmt::format("{} was made from {}; name another output, or replace it with --redo",
                        row.output.string(), entry.origin));
      }
      const JobHooks hooks = thread.hooks();
      const Job ready = opens_ahead ? with_opened_scan(job, hooks) : job;
      thread.wait_for_turn();
      for (const fs::path& output : outputs_in(job.options)) make_folder(fixed_folder(output));
      const JobReport report = conebeam::run(ready, hooks).report;
      row = {row.name,          row.scan,
             row.output,        BatchResult::done,
             values_of(report), fmt::format("{}", fmt::join(texts_of(report.diagnostics), ". "))};
      entry.origin = origin;
      entry.outputs = digest_of_outputs(job.options);
    } catch (const Cancelled&) {
      throw;
    } catch (const InputError& error) {
      fail(BatchResult::refused, error.what());
    } catch (const Error& error) {
      fail(BatchResult::failed, error.what());
    } catch (const std::system_error& error) {
      fail(BatchResult::failed, error.what());
    } catch (const std::bad_alloc&) {
      fail(BatchResult::failed, "out of memory");
    }
  }

  const BatchJob& batch_;
  const JobHooks& hooks_;
  std::vector<std::string> names_;
  Job shared_;  ///< All but the scan, with {name} still in its paths.
  std::optional<Ledger> ledger_;
};

}  // namespace
}  // namespace job

std::string to_string(BatchResult result) {
  constexpr std::array names{"done", "skipped", "refused", "failed"};
  return names.at(std::size_t(result));
}

std::string BatchRow::value(const std::string& column) const {
  const auto found = std::ranges::find(values, column, [](const auto& pair) { return pair.first; });
  return found == values.end() ? "" : found->second;
}

std::vector<std::string> columns_of(const std::vector<BatchRow>& rows) {
  std::vector<std::string> columns;
  for (const BatchRow& row : rows) {
    for (const auto& [column, value] : row.values) {
      if (std::ranges::count(columns, column) == 0) columns.push_back(column);
    }
  }
  return columns;
}

BatchOutcome run(const BatchJob& batch, const JobHooks& hooks) {
  return job::BatchRun(batch, hooks).run();
}

}  // namespace conebeam
