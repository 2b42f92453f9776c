#include "job/settings.hpp"

#include "conebeam/error.hpp"
#include "io/scanners/i0_factors.hpp"
#include "io/scanners/pose_table.hpp"
#include "io/scanners/shift_table.hpp"
#include "io/scanners/signal_table.hpp"
#include "io/text.hpp"
#include "job/options/merge.hpp"
#include "job/options/scan_toml.hpp"
#include "job/options/table.hpp"
#include "job/scan/in_memory.hpp"

namespace conebeam::job {
namespace {

namespace fs = std::filesystem;

/// Returns an absolute path with the links in its folders followed. The last component stays as it
/// is, because it may be a pattern, or a link whose neighbours belong to the scan.
fs::path absolute_name(const fs::path& path) {
  fs::path full = fs::absolute(path);
  const fs::path name = full.filename();
  const bool is_folder = name.empty() || name == "." || name == "..";
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(is_folder ? full : full.parent_path(), error);
  if (error) return full;
  return is_folder ? folder : folder / name;
}

constexpr const char* poses_ending = ".poses.csv";

/// A table with a line for each view, which goes beside the settings file.
struct Table {
  std::optional<fs::path> ScanOptions::* option;  ///< The option that names the table.
  fs::path file;
  std::string (*text)(const Settings&);
};

std::vector<Table> tables_of(const JobReport& report) {
  const auto& file = report.options.save_settings;
  if (!file) return {};
  const auto beside = [&](const char* ending) { return fs::path(*file).replace_extension(ending); };
  std::vector<Table> tables;
  if (!report.scan.settings.i0_factors.empty()) {
    tables.push_back({&ScanOptions::i0_factors, beside(".i0.csv"),
                      [](const Settings& s) { return scanners::i0_factors_text(s.i0_factors); }});
  }
  if (!report.scan.settings.shifts.empty()) {
    tables.push_back({&ScanOptions::shifts, beside(".shifts.csv"),
                      [](const Settings& s) { return scanners::shifts_text(s.shifts); }});
  }
  if (!report.scan.settings.poses.empty()) {
    tables.push_back({&ScanOptions::poses, beside(poses_ending),
                      [](const Settings& s) { return scanners::poses_text(s.poses); }});
  }
  if (report.options.phases) {
    tables.push_back({&ScanOptions::signal, beside(".signal.csv"),
                      [](const Settings& s) { return scanners::signal_text(s.signal); }});
  }
  return tables;
}

/// Returns the file beside the volume in which the poses of --motion are saved. There is none if
/// the table of --save-settings has the same name.
std::optional<fs::path> own_poses_file(const JobReport& report) {
  const ScanOptions& options = report.options;
  if (options.motion != Motion::rigid || !options.output) return {};
  fs::path file = fs::absolute(*options.output).lexically_normal();
  file = absolute_name(file.has_filename() ? file : file.parent_path());
  if (lower(file.extension().string()) == ".gz") file.replace_extension();
  file.replace_extension(poses_ending);
  const auto is_same = [&](const Table& table) { return absolute_name(table.file) == file; };
  return std::ranges::any_of(tables_of(report), is_same) ? std::nullopt : std::optional(file);
}

/// Records in the options what the solver chose for itself. A count of photons cannot describe all
/// of the measured noise, so the noise is not recorded, and is measured again.
void state_solver(ScanOptions& options, const SolverReport& solver) {
  options.iterations = std::ssize(solver.residuals);
  options.nonnegative = solver.nonnegative;
  options.start = solver.start;
  if (solver.method == Method::tv) options.tv_weight = solver.weight;
  if (solver.method == Method::mbir) options.strength = options.strength.value_or(1);
}

/// Records the method's defaults in the options, so that the settings do not depend on them.
void state_method(ScanOptions& options, const JobReport& report, Algorithm algorithm) {
  const FdkOptions method = options.fdk_options();
  if (method.device == "auto") options.device.reset();
  if (algorithm == Algorithm::iterative) {
    options.method = chosen_method(options.solver_options());
    const bool shapes_start = options.start == Start::fdk;
    if (report.solver) state_solver(options, *report.solver);
    if (!shapes_start) return;
  }
  if (report.plan && report.plan->extends_rows) options.truncation = true;
  options.filter = method.filter;
  options.cutoff = method.cutoff;
  options.precision = method.precision;
}

std::string settings_text(const JobReport& report) {
  ScanToml contents{report.settings.scan, report.settings.options};
  // Tables are named from the settings file's folder, so that they can move with it.
  for (const Table& table : tables_of(report))
    contents.options.*table.option = table.file.filename();
  return concerning("--save-settings", [&] { return scan_toml_text(contents); });
}

}  // namespace

Settings settings_of(const JobReport& report, Algorithm algorithm) {
  Settings settings = report.scan.settings;
  const auto shapes_volume = [](const OptionInfo& option) {
    return !acts_on_opening(option) && !names_output(option) && option.name != "quiet" &&
           option.name != "verbose";
  };
  ScanOptions& options = settings.options;
  options = override_options(select_options(report.options, shapes_volume),
                             select_options(options, acts_on_opening));
  // The settings state everything that --auto found, so `auto` in the scan's own scan.toml must not
  // start the searches again.
  if (options.automatic) options.automatic = false;
  // Only another volume can state a grid's axes, so --like stays as it is.
  if (!options.like) {
    options.box.reset();
    options.size = report.grid.size;
    options.voxel = report.grid.voxel;
    options.center = report.grid.center;
  }
  if (options.dtype != PixelType::uint16) options.range.reset();  // It was the preview's window.
  state_method(options, report, algorithm);
  if (const auto& scale = report.quantisation; scale && options.dtype == PixelType::uint16) {
    if (scale->range.low < scale->range.high) options.range = RangeChoice{scale->range};
  }
  for (const Table& table : tables_of(report)) options.*table.option = table.file;

  options = map_paths(std::move(options), absolute_name);
  if (settings.scan) settings.scan = absolute_name(*settings.scan);
  return settings;
}

void claim_settings_files(OutputGuard& guard, const JobReport& report) {
  if (const auto poses = own_poses_file(report)) guard.claim("the poses of --motion", *poses);
  const auto& file = report.options.save_settings;
  if (!file) return;
  if (lower(file->extension().string()) != ".toml") {
    throw InputError("--save-settings: " + file->string() + " must end in .toml");
  }
  if (!report.settings.scan) {
    throw InputError("--save-settings needs a scan that is read from files, and not from memory");
  }
  settings_text(report);  // A name that TOML cannot hold is refused before the work.
  guard.claim("--save-settings", *file);
  for (const Table& table : tables_of(report)) guard.claim("--save-settings' table", table.file);
}

void add_settings_files(Outputs& outputs, const JobReport& report) {
  if (const auto poses = own_poses_file(report)) {
    outputs.add_text(*poses, [&report] { return scanners::poses_text(report.settings.poses); });
  }
  for (const Table& table : tables_of(report)) {
    outputs.add_text(table.file, [&report, text = table.text] { return text(report.settings); });
  }
  if (const auto& file = report.options.save_settings) {
    outputs.add_text(*file, [&report] { return settings_text(report); });
  }
}

}  // namespace conebeam::job
