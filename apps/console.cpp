#include "console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "interrupt.hpp"

namespace conebeam::cli {

// This avoids fmt::print, which would throw if standard error is closed. That is no reason to stop.
void print_line(const std::string& text) { std::fputs((text + '\n').c_str(), stderr); }

void print_error(const std::string& message) { print_line("error: " + message); }

std::string summary(const Geometry& geometry) {
  return fmt::format("{} views of {} x {} pixels", geometry.view_count(),
                     geometry.detector().columns, geometry.detector().rows);
}

std::string summary(const Grid& grid) {
  // A header's rounding errors would show as digits of a coordinate that is 0.
  const auto center = [&](int a) {
    return std::abs(grid.center[a]) < 1e-3 * grid.voxel.x ? 0 : grid.center[a];
  };
  return fmt::format("{} voxels of {:.4g} x {:.4g} x {:.4g} mm about ({:.4g}, {:.4g}, {:.4g})",
                     fmt::join(grid.size, " x "), grid.voxel.x, grid.voxel.y, grid.voxel.z,
                     center(0), center(1), center(2));
}

std::string summary(const WorldBox& box) {
  const auto& [low, high] = box;
  return fmt::format("{:.6g}",
                     fmt::join(std::array{low.x, high.x, low.y, high.y, low.z, high.z}, ","));
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t k = 0; k < row.size(); ++k) line += fmt::format("{:{}}  ", row[k], widths[k]);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::string summary(const DevicePlan& plan) {
  const auto mebibytes = [](Index bytes) { return double(bytes) / (1 << 20); };
  return fmt::format(
      "{}: up to {} slices from {} rows, {} views at a time, in {:.1f} MiB{}", plan.device,
      plan.slab_slices, plan.band_rows, plan.batch_views, mebibytes(plan.host_bytes),
      plan.device_bytes > 0
          ? fmt::format(" and {:.1f} MiB on the device", mebibytes(plan.device_bytes))
          : "");
}

ProgressBar::ProgressBar(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) != 0) {}

void ProgressBar::draw(double fraction) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  // The clock restarts only when new work begins, and not when a printed line erases the bar.
  if (fraction < fraction_) start_ = now;
  fraction_ = fraction;
  drawn_ = true;

  constexpr int width = 40;
  fraction = std::clamp(fraction, 0.0, 1.0);
  auto line = fmt::format("\r[{:{}}] {:3.0f}%", std::string(std::lround(fraction * width), '#'),
                          width, 100 * fraction);
  const double elapsed = std::chrono::duration<double>(now - start_).count();
  if (fraction > 0 && elapsed > 0.5) {  // Earlier estimates are mostly start-up.
    const long left = std::lround(std::ceil(elapsed * (1 - fraction) / fraction));
    line += fmt::format("  {}:{:02} left", left / 60, left % 60);
  }
  std::fputs((line + "\x1b[K").c_str(), stderr);
}

void ProgressBar::erase() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
  drawn_ = false;
}

Console::Console(const ScanOptions& options, bool silent) : silent_(silent) { follow(options); }

JobHooks Console::hooks() {
  return {.progress =
              [this](double fraction) {
                if (!quiet_) bar_.draw(fraction);
                return true;
              },
          .cancelled = interrupted,
          .on_options = [this](const ScanOptions& options) { follow(options); },
          .on_note = [this](const std::string& note) { say("note: " + note); },
          .on_diagnostic = [this](const Diagnostic& found) { print("warning: " + found.text()); },
          .on_plan =
              [this](const Geometry& geometry, const Grid& grid, const FdkPlan& plan) {
                if (!verbose_) return;
                print(fmt::format("from {}: {} over {:.4g} degrees", summary(geometry),
                                  to_string(plan.orbit.coverage), plan.orbit.arc));
                if (plan.orbit.path != OrbitPath::circle)
                  print("the path is " + path_of(plan.orbit));
                print(fmt::format("into {}; slabs: {}", summary(grid), plan.slabs));
                for (const DevicePlan& lane : plan.lanes) print(summary(lane));
              },
          .on_iteration =
              [this](Index iteration, double residual) {
                say(fmt::format("iteration {}: residual {:.5g}", iteration, residual));
              },
          .before_writing = defer_interrupts};
}

std::string path_of(const Orbit& orbit) {
  if (orbit.path == OrbitPath::helix) {
    return fmt::format("a helix of {:.4g} turns, with a feed of {:.6g} mm and a pitch of {:.3g}",
                       orbit.turns, orbit.feed, orbit.pitch);
  }
  if (orbit.path == OrbitPath::circle) return "a circle";
  return fmt::format("laminography at {:.4g} degrees", orbit.laminography);
}

void Console::say(const std::string& line) {
  if (!quiet_) print(line);
}

void Console::follow(const ScanOptions& options) {
  quiet_ = silent_ || options.quiet.value_or(false);
  verbose_ = !silent_ && options.verbose.value_or(false);
}

void Console::print(const std::string& line) {
  bar_.erase();
  if (!silent_) print_line(line);
}

}  // namespace conebeam::cli
