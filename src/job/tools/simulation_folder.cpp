#include "job/tools/simulation_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "conebeam/error.hpp"
#include "conebeam/output_file.hpp"
#include "io/images/folder_lock.hpp"
#include "io/images/staged.hpp"

namespace conebeam::job {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view marker = "# Written by conebeam simulate.";
constexpr std::string_view view_prefix = "view_";

/// The text that follows the marker in scan.toml while files are being replaced. It is not valid
/// TOML, so no job can mistake a half-written folder for a scan.
constexpr std::string_view unfinished = "This simulation was interrupted, so run it again.";

std::string view_name(Index view, Index views) {
  const auto digits = std::max<std::size_t>(4, std::to_string(views - 1).size());
  return fmt::format("{}{:0{}}.tif", view_prefix, view, digits);
}

std::optional<Index> view_number(const fs::path& file) {
  return images::number_in_name(file.filename().native(), view_prefix, ".tif");
}

/// Whether a file is the copy of a geometry, angles, shifts or poses that a simulation's scan.toml
/// names.
bool is_copy_named_in(std::string_view toml, const fs::path& file) {
  const auto is_quoted = [&](char quote) {
    return toml.find(quote + file.filename().string() + quote) != toml.npos;
  };
  return (file.stem() == "scan_geometry" || file.stem() == "scan_angles" ||
          file.stem() == "scan_shifts" || file.stem() == "scan_poses") &&
         (is_quoted('"') || is_quoted('\''));
}

/// Lists a folder in advance, because a folder must not change while an iterator walks it.
std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

/// Returns the text of an earlier simulation's scan.toml, or an empty string for an empty folder.
/// Throws InputError for any other folder, and for one with a foreign file that is named like a
/// view and so would be deleted.
std::string earlier_simulation(const fs::path& folder) {
  std::error_code error;
  const fs::path toml = folder / "scan.toml";
  std::string text = fs::is_regular_file(toml, error) ? images::File(toml).head(1 << 16) : "";
  const auto is_temporary = [](const fs::path& file) {
    return file.filename().native().starts_with(".conebeam-");
  };
  if (!fs::is_directory(folder, error) ||
      !(text.starts_with(marker) || std::ranges::all_of(files_in(folder), is_temporary))) {
    throw InputError(folder.string() +
                     " exists and is not an earlier simulation; name a new folder");
  }
  constexpr std::string_view key = "\nviews = ";
  const std::size_t at = text.find(key);
  if (at == text.npos) return text;
  Index views = 0;
  std::from_chars(text.data() + at + key.size(), text.data() + text.size(), views);
  for (const fs::path& file : files_in(folder)) {
    const auto view = view_number(file);
    if (view && (*view >= views || file.filename() != view_name(*view, views))) {
      images::refuse(file,
                     "is not a view of the earlier simulation; move it, or name a new folder");
    }
  }
  return text;
}

}  // namespace

ScanOptions with_default_geometry(ScanOptions options) {
  if (options.geometry) return options;
  options.detector = options.detector.value_or(Detector{256, 256});
  const double pitch = 256 / double(options.detector->columns);
  options.pixel = options.pixel.value_or(std::array{pitch, pitch});
  if (!options.parallel.value_or(false)) {
    options.source_axis = options.source_axis.value_or(options.source_detector.value_or(1000) / 2);
    options.source_detector = options.source_detector.value_or(2 * *options.source_axis);
  }
  if (options.angles) return options;
  if (options.step) {
    const double whole_turn = std::clamp(360 / std::abs(*options.step), 1.0, double(max_views));
    options.views = options.views.value_or(std::llround(whole_turn));
  } else {
    options.views = options.views.value_or(360);
    options.arc = options.arc.value_or(360);
  }
  return options;
}

SimulationFolder::SimulationFolder(fs::path path)
    : path_(std::move(path)), beside_(path_), staging_(beside_.path()) {
  std::error_code error;
  if (fs::exists(path_, error)) {
    const images::FolderLock lock(path_);
    earlier_simulation(path_);
  }
  created_ = fs::create_directories(path_, error);
  std::error_code ignored;
  if (!error && (images::is_mount_or_current_folder(beside_.target()) ||
                 !fs::create_directory(staging_, ignored))) {
    staging_ = path_ / fmt::format(".conebeam-{}.partial", images::Ticket::random_id());
    fs::create_directory(staging_, error);
  }
  if (error) throw InputError(path_.string() + " cannot be written: " + error.message());
}

SimulationFolder::~SimulationFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  if (created_) fs::remove(path_, ignored);  // Only if it is still empty.
}

fs::path SimulationFolder::view_path(Index view, Index views) const {
  return staging_ / view_name(view, views);
}

void SimulationFolder::commit(ScanOptions options) {
  const images::FolderLock lock(path_);
  const std::string earlier = earlier_simulation(path_);
  const auto bring = [&](std::optional<fs::path>& file, const std::string& stem) {
    if (!file) return;
    const fs::path name = stem + file->extension().string();
    if (fs::exists(path_ / name) && !fs::equivalent(*file, path_ / name) &&
        !is_copy_named_in(earlier, name) && earlier.find(unfinished) == earlier.npos) {
      images::refuse(path_ / name,
                     "is not from the earlier simulation; move it, or name a new folder");
    }
    fs::copy_file(*file, staging_ / name);
    file = name;
  };
  bring(options.geometry, "scan_geometry");
  bring(options.angles, "scan_angles");
  bring(options.shifts, "scan_shifts");
  bring(options.poses, "scan_poses");
  const std::string text = fmt::format("{}\n{}", marker, to_toml(options));
  const auto is_ours = [&](const fs::path& file) {
    const bool named = view_number(file) || is_copy_named_in(earlier, file) ||
                       file.filename() == "scan.toml" || file.filename() == ".conebeam-lock";
    return named && fs::is_regular_file(fs::symlink_status(file));
  };
  if (staging_ == beside_.path() && std::ranges::all_of(files_in(path_), is_ours)) {
    OutputFile(staging_ / "scan.toml").commit(text);
    return beside_.publish();
  }

  OutputFile toml(path_ / "scan.toml");
  toml.draft(text);

  OutputFile(path_ / "scan.toml").commit(fmt::format("{}\n{}\n", marker, unfinished));
  for (const auto& file : files_in(path_)) {
    if (view_number(file) || is_copy_named_in(earlier, file)) fs::remove(file);
  }
  for (const auto& file : files_in(staging_)) fs::rename(file, path_ / file.filename());
  toml.commit(text);
}

}  // namespace conebeam::job
