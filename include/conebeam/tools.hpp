#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "conebeam/job.hpp"
#include "conebeam/morphometry.hpp"
#include "conebeam/registration.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/vessels.hpp"

// The jobs of the commands other than `fdk` and `iterate`, which read and write files. Each field
// is the command's argument of the same name. `options` holds the options that the command shares
// with `fdk`, such as the device and the memory budgets. As in a reconstruction, an output never
// replaces an input, and appears only when it is complete.

namespace conebeam {

/// The files that a job has written.
using Written = std::vector<std::filesystem::path>;

/// Throws InputError if an output would replace one of the inputs.
void check_output(const std::filesystem::path& output,
                  std::span<const std::filesystem::path> inputs);

struct StatsJob {
  std::string images;
  std::optional<std::string> mask, against;
  std::vector<Index> box;  ///< Empty, or the first voxel and then the size.
  std::vector<double> percentiles;
  std::vector<double> range;  ///< Empty, or the two ends of the histogram.
  Index bins = 0;
  ScanOptions options;
  std::optional<std::string> roi{};  ///< The structure to use, if `mask` is a DICOM RTSTRUCT.
};
/// Returns the statistics of one volume. Throws InputError if the job would give several rows, for
/// which there is run_rows().
Statistics run(const StatsJob& job, const JobHooks& hooks = {});

struct StatsRow {
  std::string file;
  std::optional<std::string> roi;
  Statistics statistics;
};
/// Returns a row for each volume in a folder or pattern. If `mask` is an RTSTRUCT and the job names
/// no `roi`, there is a row for each structure too.
std::vector<StatsRow> run_rows(const StatsJob& job, const JobHooks& hooks = {});

/// A volume's file, folder or pattern, or a volume in the host's memory.
using VolumeInput = std::variant<std::string, VolumeSource>;

/// The arguments of `conebeam convert`. The options choose the grid, the pixel type and the tags of
/// a DICOM series. If the input states no voxel size, `options.voxel` supplies it.
struct ConvertJob {
  VolumeInput input;
  std::string output;  ///< A volume, or a PNG figure.
  ScanOptions options{};
  bool labels = false;
  std::optional<float> outside{};
  /// Keeps one slice: "z" is the middle one across that axis, and "z=12.5" is the one at 12.5 mm.
  std::optional<std::string> slice{};
};
struct ConvertOutcome {
  Grid grid;
  Written files;
};
ConvertOutcome run(const ConvertJob& job, const JobHooks& hooks = {});

/// The arguments of `conebeam measure`. `options.box` limits the measurement to a region, and
/// `options.voxel` replaces the volume's voxel size.
struct MeasureJob {
  VolumeInput input;
  std::optional<double> threshold{};
  std::optional<Index> smallest{};
  std::optional<std::string> pores{}, thickness{}, mesh{};
  ScanOptions options{};
};
struct MeasureOutcome {
  Morphometry morphometry;
  Written files;
};
MeasureOutcome run(const MeasureJob& job, const JobHooks& hooks = {});

struct SmoothJob {
  std::string input, output;
  ScanOptions options;
};
Written run(const SmoothJob& job, const JobHooks& hooks = {});

struct VesselsJob {
  std::string input, output;
  std::optional<std::string> best_scale, mask, preview;
  VesselOptions vessels;
  std::vector<double> thresholds;  ///< Empty, or the low and the high one.
  std::optional<Index> smallest;
  ScanOptions options;
};
Written run(const VesselsJob& job, const JobHooks& hooks = {});

struct RegisterJob {
  std::string fixed, moving, output;
  std::optional<std::string> fixed_mask, moving_mask, field, transform, preview, report;
  RegistrationOptions method;
  ScanOptions options;
  std::optional<std::string> start, jacobian;
  std::optional<std::string> spatial_registration{};
};
struct RegisterOutcome {
  Registration registration;
  Written files;
};
RegisterOutcome run(const RegisterJob& job, const JobHooks& hooks = {});

struct WarpJob {
  std::string input, transform, output;
  std::optional<std::string> like;
  std::optional<float> outside;
  bool labels = false;
  bool points = false;
  ScanOptions options;
  bool inverse = false;
  std::optional<std::string> roi{};  ///< The structure to use, if `input` is a DICOM RTSTRUCT.
};
Written run(const WarpJob& job, const JobHooks& hooks = {});

struct ProjectJob {
  std::string volume, output;
  ScanOptions geometry;
  ScanOptions options;
};
struct ProjectOutcome {
  Geometry geometry;
  Grid grid;  ///< Where the volume was placed.
  std::string device;
};
ProjectOutcome run(const ProjectJob& job, const JobHooks& hooks = {});

struct SweepJob {
  std::string scan, output;
  std::vector<double> columns;  ///< Empty, or the first, the last and perhaps a step.
  ScanOptions options;
};
/// Returns the columns that were tried.
std::vector<double> run(const SweepJob& job, const JobHooks& hooks = {});

struct GeometryJob {
  std::string scan, output;
  std::string format;  ///< "rtk", "matrices" or "astra". A name that ends in .xml needs none.
  ScanOptions options;
};
Geometry run(const GeometryJob& job, const JobHooks& hooks = {});

struct SimulateJob {
  std::string output;  ///< A folder.
  ScanOptions geometry;
  std::string phantom = "shepp-logan";  ///< Or "asymmetric".
  double photons = 0;
  std::uint64_t seed = 0;
  bool counts = false;
};
Geometry run(const SimulateJob& job, const JobHooks& hooks = {});

/// Returns the line integrals of a job's phantom, which is scaled to the field of view of
/// `geometry`.
Scan simulated_scan(const SimulateJob& job, const Geometry& geometry);

/// FDK as `rtkfdk` does it, once RTK's flags have been turned into a scan, a grid and a method. The
/// grid's slices may lie along the rotation axis, so the whole volume is held in memory.
struct RtkFdkJob {
  Scan scan;
  Grid grid;
  FdkOptions method;
  std::filesystem::path output;         ///< See check_output().
  std::vector<Diagnostic> diagnostics;  ///< The diagnostics that arose from the flags.
  bool no_logarithm = false;  ///< The user wants the values as they are, even if they are counts.
};
FdkPlan run(const RtkFdkJob& job, const JobHooks& hooks = {});

}  // namespace conebeam
