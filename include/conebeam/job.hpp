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

/// How a job talks to its caller, since the library never prints. Any of these may be empty, and an
/// exception from one ends the job. All but `cancelled` are called on the thread that started it.
struct JobHooks {
  Progress progress;
  /// Says whether to stop, for instance after a signal. It is asked often, on any thread.
  std::function<bool()> cancelled;
  /// Takes the options in force, once those that are stored with the scan are known.
  std::function<void(const ScanOptions&)> on_options;
  /// Takes each choice that was made on the user's behalf, and each value that was found.
  std::function<void(const std::string&)> on_note;
  /// Takes each diagnostic once, before any output replaces an earlier file.
  std::function<void(const Diagnostic&)> on_diagnostic;
  /// Takes what FDK is about to do.
  std::function<void(const Geometry&, const Grid&, const FdkPlan&)> on_plan;
  /// Takes each iteration's number, from 1, and its residual.
  std::function<void(Index iteration, double residual)> on_iteration;
  /// Is called before the first partial file is made. From then on, a program should answer a
  /// signal through `cancelled`, so that the job can remove those files.
  std::function<void()> before_writing;
};

/// A path as open() takes it, a scan that was opened already, or one in memory.
using ScanInput = std::variant<std::filesystem::path, OpenedScan, Scan>;

/// All that `conebeam fdk` or `conebeam iterate` is told.
struct Job {
  ScanInput scan;
  /// These override the options that are stored with the scan. Without an `output`, the volume is
  /// made in memory, and only the files that these options name are written.
  ScanOptions options{};
  /// Default: a solver if `options.method` names one, and otherwise FDK.
  std::optional<Algorithm> algorithm{};
  /// The volume must go to a file, which the scan's stored options may name if these do not.
  bool needs_output = false;
  /// The processes that share an FDK job, each of which runs it. Default: this process alone.
  Cluster* cluster = nullptr;
  /// A protocol: a TOML file of options, which rank below `options` and above the scan's own.
  std::optional<std::filesystem::path> settings{};
};

/// What one process did.
struct RankReport {
  std::string host;
  Range slices;
  std::vector<std::string> lanes;  ///< The devices that Activity::lane counts.
  std::vector<TimePart> steps;     ///< The job's steps, in order and with no gaps.
  Report report;                   ///< Of its own part of FDK.
};

/// What a job did. It has `plan` and `fdk`, or else `solver`.
struct JobReport {
  ScanInfo scan;
  ScanOptions options;  ///< Those in force, with the corrections that were chosen.
  Settings settings;    ///< What repeats the job, with found values in place of "auto".
  Grid grid;
  double wall_s = 0;
  std::optional<FdkPlan> plan;
  std::optional<Report> fdk;  ///< Of all ranks together, with the job's own steps among its parts.
  std::optional<SolverReport> solver;
  std::vector<RankReport> ranks;
  std::optional<Quantisation> quantisation;  ///< Of an output in 16 bits.
  std::vector<std::string> notes;
  std::vector<Diagnostic> diagnostics;
};

struct Outcome {
  /// Absent if it was written to a file. It is in Hounsfield units if the option `hu` is in force.
  std::optional<Volume> volume;
  JobReport report;  ///< Empty on every rank but the root.
  /// With the option `phases`, these take the place of `volume`.
  std::optional<PhaseVolumes> phases{};

  /// An outcome unpacks into two, as in auto [volume, report] = run(scan).
  template <std::size_t k>
  [[nodiscard]] auto& get() {
    return std::get<k>(std::tie(volume, report));
  }
  template <std::size_t k>
  [[nodiscard]] const auto& get() const {
    return std::get<k>(std::tie(volume, report));
  }
};

/// Runs a job. Its outputs replace earlier files only when all are whole, and a job that fails or
/// is cancelled leaves nothing behind. Throws InputError for a bad file or option, and Cancelled.
Outcome run(const Job& job, const JobHooks& hooks = {});

/// The same, as in run("scan/", {.output = "volume.nii", .hu = 0.02}).
Outcome run(const ScanInput& scan, const ScanOptions& options = {}, const JobHooks& hooks = {});

/// What can be learnt of a scan without reconstructing it.
struct ScanSummary {
  ScanInfo scan;  ///< Its notes and warnings include those of the orbit and the plan.
  std::optional<Orbit> orbit;
  std::optional<Grid> grid;
  std::optional<FdkPlan> plan;  ///< Absent if FDK would refuse the scan, or if it has no images.
};

/// Goes as far towards FDK as the files allow, as `conebeam info` does. What would stop FDK becomes
/// a diagnostic.
ScanSummary info(const ScanInput& scan, const ScanOptions& options = {});

/// What `conebeam info` says of a volume.
struct VolumeSummary {
  ImageInfo image;
  bool has_spacing = false;  ///< Without a stated voxel size, the grid has no lengths in mm.
  Statistics values;
  std::vector<std::string> notes;
};

/// Whether `conebeam info` takes a path for a volume. A scan has a geometry, which comes from the
/// options, a scanner's files or a scan.toml.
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
