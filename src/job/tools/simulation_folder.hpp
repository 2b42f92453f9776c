#pragma once

#include <filesystem>

#include "conebeam/options.hpp"
#include "io/images/staged.hpp"

namespace conebeam::job {

/// Fills in the default circular orbit of a simulated scan. With a geometry file, the options are
/// returned unchanged, and the user must give the detector.
ScanOptions with_default_geometry(ScanOptions options);

/// The folder of a simulated scan. New files are written to a hidden folder, which replaces an
/// earlier simulation in one step when all are complete. If the target also holds other files,
/// which must stay, or if it cannot be renamed, the new files are moved into it one by one.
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
  /// Where new files are written: `beside_`, or else a folder in `path_`.
  std::filesystem::path staging_;
  bool created_ = false;
};

}  // namespace conebeam::job
