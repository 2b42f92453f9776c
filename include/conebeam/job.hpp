#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "conebeam/breathing.hpp"
#include "conebeam/cluster.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"
#include "conebeam/images.hpp"
#include "conebeam/iterate.hpp"
#include "conebeam/open.hpp"
#include "conebeam/options.hpp"
#include "conebeam/report.hpp"
#include "conebeam/statistics.hpp"

// Whole jobs: a scan and options go in, and a volume and a report come out. The command and the
// Python package call these functions, so all three have every option and give the same voxels.

namespace conebeam {

/// The callbacks through which a job reports to its caller, since the library never prints. Any of
/// them may be empty, and an exception from one ends the job. All but `cancelled` are called on the
/// thread that started the job.
struct JobHooks {
  Progress progress;
  /// Returns whether to stop, for instance after a signal. It is called often, on any thread.
  std::function<bool()> cancelled;
  /// Receives the options in force, once those that are stored with the scan have been read.
  std::function<void(const ScanOptions&)> on_options;
  /// Receives each choice that was made on the user's behalf, and each value that was found.
  std::function<void(const std::string&)> on_note;
  /// Receives each diagnostic once, before any output replaces an earlier file.
  std::function<void(const Diagnostic&)> on_diagnostic;
  /// Receives FDK's plan, before the reconstruction starts.
  std::function<void(const Geometry&, const Grid&, const FdkPlan&)> on_plan;
  /// Receives each iteration's number, from 1, and its residual.
  std::function<void(Index iteration, double residual)> on_iteration;
  /// Called before the first partial file is created. From then on, a program should pass a signal
  /// on through `cancelled` instead of exiting, so that the job can remove its partial files.
  std::function<void()> before_writing;
};

/// A path as open() takes it, a scan that was opened already, or one in memory.
using ScanInput = std::variant<std::filesystem::path, OpenedScan, Scan>;

/// The arguments of `conebeam fdk` or `conebeam iterate`.
struct Job {
  ScanInput scan;
  /// These override the options that are stored with the scan. Without an `output`, the volume is
  /// made in memory, and only the files that these options name are written.
  ScanOptions options{};
  /// Default: a solver if `options.method` names one, and otherwise FDK.
  std::optional<Algorithm> algorithm{};
  /// Requires the volume to be written to a file. If `options` names no output, the scan's stored
  /// options must name one.
  bool needs_output = false;
  /// The processes that share the job. Each of them must call run(). Default: this process alone.
  Cluster* cluster = nullptr;
  /// A protocol, which is a TOML file of options. They override the scan's stored options, and
  /// `options` overrides them.
  std::optional<std::filesystem::path> settings{};
};

/// What one process did.
struct RankReport {
  std::string host;
  Range slices;
  std::vector<std::string> lanes;  ///< The device names, indexed by Activity::lane.
  std::vector<TimePart> steps;     ///< The job's steps, in order and with no gaps.
  Report report;                   ///< The report on this process's part of FDK.
};

/// What a job did. It has `plan` and `fdk`, or else `solver`.
struct JobReport {
  ScanInfo scan;
  ScanOptions options;  ///< The options in force, with the corrections that were chosen.
  Settings settings;    ///< The settings that repeat the job, with found values in place of "auto".
  Grid grid;
  double wall_s = 0;
  std::optional<FdkPlan> plan;
  /// FDK's report for all ranks together. Its `parts` include the job's other steps.
  std::optional<Report> fdk;
  std::optional<SolverReport> solver;
  std::vector<RankReport> ranks;
  std::optional<Quantisation> quantisation;  ///< The scaling of a 16-bit output.
  std::vector<std::string> notes;
  std::vector<Diagnostic> diagnostics;
};

struct Outcome {
  /// The volume, which is absent if it was written to a file. It is in Hounsfield units if the
  /// option `hu` is in force.
  std::optional<Volume> volume;
  JobReport report;  ///< Empty on every rank but the root.
  /// With the option `phases`, these take the place of `volume`.
  std::optional<PhaseVolumes> phases{};

  /// Supports structured bindings, as in auto [volume, report] = run(scan).
  template <std::size_t k>
  [[nodiscard]] auto& get() {
    return std::get<k>(std::tie(volume, report));
  }
  template <std::size_t k>
  [[nodiscard]] const auto& get() const {
    return std::get<k>(std::tie(volume, report));
  }
};

/// Runs a job. Its outputs replace earlier files only when all are complete, and a job that fails
/// or is cancelled leaves nothing behind. Throws InputError for a bad file or option, and Cancelled
/// if the job is cancelled.
Outcome run(const Job& job, const JobHooks& hooks = {});

/// A shorter form, as in run("scan/", {.output = "volume.nii", .hu = 0.02}).
Outcome run(const ScanInput& scan, const ScanOptions& options = {}, const JobHooks& hooks = {});

/// What can be learnt of a scan without reconstructing it.
struct ScanSummary {
  ScanInfo scan;  ///< Its notes and warnings include those of the orbit and the plan.
  std::optional<Orbit> orbit;
  std::optional<Grid> grid;
  std::optional<FdkPlan> plan;  ///< Absent if FDK would refuse the scan, or if it has no images.
};

/// Prepares FDK as far as the scan's files allow, but does not run it, as `conebeam info` does.
/// Anything that would stop FDK is returned as a diagnostic.
ScanSummary info(const ScanInput& scan, const ScanOptions& options = {});

/// What `conebeam info` says of a volume.
struct VolumeSummary {
  ImageInfo image;
  bool has_spacing = false;  ///< Without a stated voxel size, the grid has no lengths in mm.
  Statistics values;
  std::vector<std::string> notes;
};

/// Whether `conebeam info` treats a path as a volume instead of a scan. A path is a scan if it has
/// a geometry, from the options, a scanner's files or a scan.toml.
bool names_volume(const std::filesystem::path& path, const ScanOptions& options = {});

VolumeSummary volume_info(const std::filesystem::path& path, const ScanOptions& options = {});

/// The text of `--report` and of `info --json`. docs/command-line.md lists the keys.
std::string to_json(const JobReport& report);
std::string to_json(const ScanSummary& summary);
std::string to_json(const VolumeSummary& summary);

}  // namespace conebeam

template <>
struct std::tuple_size<conebeam::Outcome> : std::integral_constant<std::size_t, 2> {};

template <std::size_t k>
struct std::tuple_element<k, conebeam::Outcome>
    : std::tuple_element<k, std::tuple<std::optional<conebeam::Volume>, conebeam::JobReport>> {};
