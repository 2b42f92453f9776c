#include "fbp/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "fbp/timing.hpp"
#include "geometry/footprint.hpp"

namespace conebeam {
namespace {

/// Slabs share rows, and each that reads a row finds the same pixels in it.
Index count_bad_pixels(const FdkProblem& problem, std::span<const LaneResult> results) {
  Index count = problem.bad_pixels_in_source ? problem.bad_pixels_in_source() : 0;
  for (Index row = 0; row < problem.job.detector.rows; ++row) {
    Index most = 0;
    for (const LaneResult& result : results) most = std::max(most, result.bad_pixels[row]);
    count += most;
  }
  return count;
}

}  // namespace

/// Mending makes sense only while good pixels remain to mend from. A part of the grid that lacks
/// its middle may see nothing but a collimator's shadow, so it is not judged.
void require_data(const FdkProblem& problem, Index bad_pixels) {
  const Index middle = problem.job.size[2] / 2;
  if (middle < problem.slices.begin || middle >= problem.slices.end) return;
  const Index read =
      problem.bad_pixels_in_source
          ? problem.measured_pixels
          : band_of(problem.slice_rows, problem.slices).size() * problem.job.detector.columns;
  if (const double share = double(bad_pixels) / double(read * std::ssize(problem.job.matrices));
      share > 0.9) {
    throw InputError(fmt::format(
        "{:.0f}% of the projections' pixels are dead, no brighter than dark, or not finite: check "
        "the images, and the flat, dark or I0",
        100 * share));
  }
}

Diagnostic bad_pixel_warning(Index count, const Corrections& corrections) {
  return {fmt::format("{} bad pixels (dead, {}no brighter than dark, or not finite) were filled in "
                      "from their rows",
                      count, corrections.outliers ? "stuck, outlying, " : ""),
          "if they are many, check the flat and the dark"};
}

Report summarise(const FdkProblem& problem, std::span<const Assignment> assignments,
                 std::span<const LaneResult> results, Timeline::Clock::time_point begin) {
  const auto seconds = [&](Timeline::Clock::time_point time) {
    return std::chrono::duration<double>(time - begin).count();
  };
  Report report{.wall_s = seconds(Timeline::Clock::now()),
                .bad_pixels = count_bad_pixels(problem, results),
                .warnings = problem.warnings};
  require_data(problem, report.bad_pixels);
  for (int lane = 0; lane < std::ssize(results); ++lane) {
    const LaneResult& result = results[lane];
    for (const Timeline::Span& span : result.spans) {
      report.activities.push_back(
          {name_of(span.stage), lane, seconds(span.begin), seconds(span.end), span.bytes});
    }
    if (result.slices == 0) continue;
    report.devices.push_back({assignments[lane].device->info().name,
                              fmt::to_string(fmt::join(result.kernels, "+")), result.slices});
  }
  account_for_time(report);

  const FdkJob& job = problem.job;
  const double updates =
      double(job.size[0] * job.size[1] * problem.slices.size()) * double(job.matrices.size());
  report.backproject_s = report.stages[std::size_t(Stage::backproject)].busy_s;
  report.gups = 1e-9 * updates / report.backproject_s;
  if (report.bad_pixels > 0) {
    report.warnings.push_back(bad_pixel_warning(report.bad_pixels, problem.corrections));
  }
  if (problem.watch && problem.watch->saw_truncation()) {
    report.warnings.push_back(
        {"the views are truncated: the object reaches past the detector's edge, which raises "
         "values and leaves a bright rim",
         "--truncation corrects this", Severity::doubt});
  }
  return report;
}

}  // namespace conebeam
