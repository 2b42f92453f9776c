#include "console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace conebeam::cli {

// Not fmt::print, which throws: a closed standard error is no reason to stop.
void print_line(const std::string& text) { std::fputs((text + '\n').c_str(), stderr); }

void print_error(const std::string& message) { print_line("error: " + message); }

std::string summary(const Grid& grid) {
  return fmt::format("{} voxels of {:.4g} x {:.4g} x {:.4g} mm about ({:.4g}, {:.4g}, {:.4g})",
                     fmt::join(grid.size, " x "), grid.voxel.x, grid.voxel.y, grid.voxel.z,
                     grid.center.x + 0.0, grid.center.y + 0.0, grid.center.z + 0.0);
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

void Warnings::add(const std::vector<Diagnostic>& warnings) {
  for (const auto& warning : warnings) {
    if (std::ranges::count(all_, warning) > 0) continue;
    all_.push_back(warning);
    print_line("warning: " + warning.text());
  }
}

void Remarks::add(const std::vector<std::string>& notes, const std::vector<Diagnostic>& warnings) {
  for (const std::string& note : notes) {
    notes_.push_back(note);
    if (!quiet_) print_line("note: " + note);
  }
  warnings_.add(warnings);
}

ProgressBar::ProgressBar(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) != 0) {}

void ProgressBar::draw(double fraction) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (!drawn_) start_ = now;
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

}  // namespace conebeam::cli
