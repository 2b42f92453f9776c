#include "job/tools/simulation_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <vector>

#include "conebeam/error.hpp"
#include "conebeam/output_file.hpp"

namespace conebeam::job {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view marker = "# Written by conebeam simulate.";
constexpr std::string_view view_prefix = "view_";

bool is_simulation(const fs::path& folder) {
  std::string first_line;
  std::getline(std::ifstream(folder / "scan.toml"), first_line);
  return first_line == marker;
}

bool is_view(const fs::path& file) {
  const std::string stem = file.stem().string();
  return file.extension() == ".tif" && stem.starts_with(view_prefix) &&
         stem.find_first_not_of("0123456789", view_prefix.size()) == std::string::npos;
}

/// A list, because a folder must not change under its iterator.
std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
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
    : path_(std::move(path)), staging_(path_ / fmt::format(".conebeam-{}.partial", getpid())) {
  std::error_code error;
  if (fs::exists(path_, error) &&
      !(fs::is_directory(path_) && (fs::is_empty(path_, error) || is_simulation(path_)))) {
    throw InputError(path_.string() +
                     " exists and is not an earlier simulation; name a new folder");
  }
  created_ = fs::create_directories(path_, error);
  if (!error) fs::create_directory(staging_, error);
  if (error) throw InputError(path_.string() + " cannot be written: " + error.message());
}

SimulationFolder::~SimulationFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  if (created_) fs::remove(path_, ignored);  // Only if it is still empty.
}

fs::path SimulationFolder::view_path(Index view, Index views) const {
  const auto digits = std::max<std::size_t>(4, std::to_string(views - 1).size());
  return staging_ / fmt::format("{}{:0{}}.tif", view_prefix, view, digits);
}

void SimulationFolder::commit(ScanOptions options) {
  const auto bring = [&](std::optional<fs::path>& file, const std::string& stem) {
    if (!file) return;
    const fs::path name = stem + file->extension().string();
    fs::copy_file(*file, staging_ / name);
    file = name;
  };
  bring(options.geometry, "scan_geometry");
  bring(options.angles, "scan_angles");
  OutputFile(staging_ / "scan.toml").commit(fmt::format("{}\n{}", marker, to_toml(options)));

  for (const auto& file : files_in(path_)) {
    if (is_view(file)) fs::remove(file);
  }
  for (const auto& file : files_in(staging_)) fs::rename(file, path_ / file.filename());
}

}  // namespace conebeam::job
