#pragma once

#include <filesystem>

#include "conebeam/options.hpp"
#include "io/images/staged.hpp"

namespace conebeam::job {

/// Fills in a simulated scan's circle. A geometry file leaves only the detector to the user.
ScanOptions with_default_geometry(ScanOptions options);

/// The folder of a simulated scan. New files wait in a hidden folder until all are whole. That then
/// takes the place of an earlier simulation in one step. If the folder holds other files too, which
/// must stay, or cannot be renamed, the files are moved into it one by one.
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
  images::Temporary beside_;
  std::filesystem::path staging_;  ///< That, or else a folder within `path_`.
  bool created_ = false;
};

}  // namespace conebeam::job
