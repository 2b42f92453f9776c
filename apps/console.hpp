#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"
#include "conebeam/grid.hpp"

// What people read on standard error.

namespace conebeam::cli {

void print_line(const std::string& text);
void print_error(const std::string& message);

/// Such as "256 x 256 x 192 voxels of 0.5 x 0.5 x 0.5 mm about (0, 0, 0)".
std::string summary(const Grid& grid);

/// One line on a device's slabs, batches and memory.
std::string summary(const DevicePlan& plan);

/// Prints each warning once, however many stages repeat it.
class Warnings {
 public:
  void add(const std::vector<Diagnostic>& warnings);
  [[nodiscard]] const std::vector<Diagnostic>& all() const { return all_; }

 private:
  std::vector<Diagnostic> all_;
};

/// Prints notes, unless it is quiet, and warnings; and keeps both for a report.
class Remarks {
 public:
  explicit Remarks(bool quiet) : quiet_(quiet) {}

  void add(const std::vector<std::string>& notes, const std::vector<Diagnostic>& warnings);
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const { return warnings_.all(); }

 private:
  bool quiet_;
  std::vector<std::string> notes_;
  Warnings warnings_;
};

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
  std::chrono::steady_clock::time_point start_;
};

}  // namespace conebeam::cli
