#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "conebeam/automatic.hpp"
#include "conebeam/job.hpp"
#include "job/scan/open.hpp"
#include "job/timing.hpp"
#include "viewer/new_files.hpp"
#include "viewer/planes.hpp"
#include "viewer/recent.hpp"

namespace conebeam::viewer {

/// One slice of the volume that `conebeam fdk` would make.
struct LiveSlice {
  Grid whole;
  Images images;
  ScanOptions options;  ///< The options in force, with the values that were found.
  Detector detector;    ///< Before any crop or binning, as --axis-column counts it.
  bool has_spacing;     ///< Otherwise its lengths are in made-up units.
  std::string device;
  std::vector<TimePart> times;
  std::vector<std::string> notes;
  std::vector<Diagnostic> diagnostics;  ///< A doubt does not stop a slice.
};

/// A scan whose settings the page changes. It runs a job's steps one by one, and repeats only the
/// steps that a change affects. Each function takes the page's `edits`, which override the options
/// of the command line. The functions run one at a time, and a CancelScope stops them.
class LiveScan {
 public:
  /// Throws InputError if the path and the options do not describe a scan.
  LiveScan(std::filesystem::path path, ScanOptions given, Index memory);

  /// Whether files give the pose of each view, so that there is no axis to adjust.
  [[nodiscard]] bool states_poses() const { return states_poses_; }

  std::shared_ptr<const OpenedScan> opened(const ScanOptions& edits);

  /// Reconstructs the slice that lies `height` mm from the middle of the volume.
  std::shared_ptr<const LiveSlice> slice(const ScanOptions& edits, double height,
                                         const std::function<bool()>& cancelled);

  [[nodiscard]] ScanSummary summary(const ScanOptions& edits);

  [[nodiscard]] std::string command(const ScanOptions& edits, const std::string& output) const;

  /// Runs `--auto`, and returns the edits that state what it found.
  ScanOptions find_settings(ScanOptions edits, const JobHooks& hooks);

  /// Writes the file that `--save-settings` would.
  void save_settings(const ScanOptions& edits, const NewFiles& files, const std::string& name);

  /// Runs the whole job.
  void reconstruct(const ScanOptions& edits, const NewFiles& files, const std::string& name,
                   const JobHooks& hooks);

 private:
  /// A job up to the choice of its grid.
  struct Prepared {
    std::shared_ptr<const OpenedScan> scan;
    ChosenCorrections chosen;
    Grid grid;
  };

  /// Waits for the other calls to end, and clears the caches if one of the scan's files has
  /// changed.
  [[nodiscard]] std::unique_lock<std::timed_mutex> lock_and_refresh();
  void forget();

  [[nodiscard]] ScanOptions options_with(const ScanOptions& edits) const;
  std::shared_ptr<const OpenedScan> open(const ScanOptions& options);
  Prepared prepare(const ScanOptions& options);
  [[nodiscard]] LiveSlice reconstruct_slice(const Prepared& job, Index z, job::Stopwatch& watch,
                                            const std::function<bool()>& cancelled) const;

  std::filesystem::path path_;
  /// The same as `path_` or, for a scan in several parts, the first part.
  std::filesystem::path shown_;
  ScanOptions given_;
  Index row_bytes_;     ///< The bytes of rows that each PixelCache may keep.
  ScanOptions stated_;  ///< What the user has given, on the command line or in a scan.toml.
  bool states_poses_ = false;
  std::timed_mutex mutex_;
  /// The scan's files, each with the time of its last change when it was first cached.
  std::map<std::filesystem::path, std::filesystem::file_time_type> changed_;
  std::chrono::steady_clock::time_point checked_;
  Recent<job::PixelCache> pixel_caches_;
  Recent<OpenedScan> scans_;
  Recent<ChosenCorrections> searches_;
  Recent<LiveSlice> slices_;
};

}  // namespace conebeam::viewer
