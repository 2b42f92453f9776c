#include "fbp/report.hpp"

#include "fbp/timing.hpp"

namespace conebeam {

Report summarise(const FinishedRun& run) {
  const FdkProblem& problem = run.problem;
  // Slices away from the grid's middle may see only a collimator's shadow, so they are not checked.
  const Index middle = problem.job.size[2] / 2;
  if (middle >= problem.slices.begin && middle < problem.slices.end) run.bad_pixels.require_data();

  const auto seconds = [&](Timeline::Clock::time_point time) {
    return std::chrono::duration<double>(time - run.begin).count();
  };
  Report report{.wall_s = seconds(Timeline::Clock::now()),
                .bad_pixels = run.bad_pixels.total(),
                .warnings = problem.warnings};
  for (int lane = 0; lane < std::ssize(run.lanes); ++lane) {
    for (const Timeline::Span& span : run.lanes[lane].spans) {
      report.activities.push_back(
          {name_of(span.step), lane, seconds(span.begin), seconds(span.end), span.bytes});
    }
    if (run.shares[lane].slices > 0) report.devices.push_back(run.shares[lane]);
  }
  account_for_time(report);

  report.backproject_s = report.stages[std::size_t(Step::backproject)].busy_s;
  report.gups = 1e-9 * problem.updates() / report.backproject_s;
  if (report.bad_pixels > 0) {
    report.warnings.push_back(bad_pixel_warning(report.bad_pixels, run.corrections));
  }
  return report;
}

}  // namespace conebeam
