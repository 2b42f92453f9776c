#pragma once

#include <filesystem>

#include "conebeam/options.hpp"

namespace conebeam::job {

/// Fills in a simulated scan's circle. A geometry file leaves only the detector to the user.
ScanOptions with_default_geometry(ScanOptions options);

/// The folder of a simulated scan. New files wait in a hidden folder within it until all are
/// whole. They then replace an earlier simulation's, and any other file stays.
class SimulationFolder {
 public:
  /// Throws InputError unless the folder is new, empty or an earlier simulation.
  explicit SimulationFolder(std::filesystem::path path);
  SimulationFolder(const SimulationFolder&) = delete;
  SimulationFolder& operator=(const SimulationFolder&) = delete;
  ~SimulationFolder();

  /// Where to write a view.
  [[nodiscard]] std::filesystem::path view_path(Index view, Index views) const;

  /// Adds a scan.toml of these options, with copies of the files that they name.
  void commit(ScanOptions options);

 private:
  std::filesystem::path path_;
  std::filesystem::path staging_;
  bool created_ = false;
};

}  // namespace conebeam::job
