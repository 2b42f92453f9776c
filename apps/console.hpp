#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"
#include "conebeam/grid.hpp"
#include "conebeam/job.hpp"

// The messages, tables and progress bar that the command prints.

namespace conebeam::cli {

void print_line(const std::string& text);
void print_error(const std::string& message);

/// Such as "360 views of 256 x 256 pixels".
std::string summary(const Geometry& geometry);

/// Such as "256 x 256 x 192 voxels of 0.5 x 0.5 x 0.5 mm about (0, 0, 0)".
std::string summary(const Grid& grid);

/// A region as --box takes it.
std::string summary(const WorldBox& box);

/// Prints a table on standard output, with its columns aligned.
void print_table(const std::vector<std::vector<std::string>>& rows);

/// One line on a device's slabs, batches and memory.
std::string summary(const DevicePlan& plan);

/// A bar with the time left. It draws only on a terminal, and erases itself.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void draw(double fraction);
  void erase();

 private:
  bool enabled_;
  bool drawn_ = false;
  /// The last fraction that was drawn. It starts above 1, so that the first draw() starts the
  /// clock.
  double fraction_ = 2;
  std::chrono::steady_clock::time_point start_;
};

/// Prints what a job says, as --quiet and --verbose ask, and cancels the job after a signal.
class Console {
 public:
  /// A console that is `silent` prints nothing at all, as befits every rank but the root.
  explicit Console(const ScanOptions& options, bool silent = false);

  /// Returns hooks that print through this console, which must outlive them.
  [[nodiscard]] JobHooks hooks();

  [[nodiscard]] bool verbose() const { return verbose_; }

  /// Prints a line, unless --quiet is in force.
  void say(const std::string& line);

  /// Prints a line, even under --quiet.
  void print(const std::string& line);

 private:
  void follow(const ScanOptions& options);

  bool silent_;
  bool quiet_ = false;
  bool verbose_ = false;
  ProgressBar bar_{true};
};

/// The shape of an orbit, in a few words and numbers.
std::string path_of(const Orbit& orbit);

}  // namespace conebeam::cli
