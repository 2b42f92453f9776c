// Saved settings are tested in tests/cli/test_settings.py, and the agreement of the command, Python
// and C++ in tests/python/test_jobs.py.

#include "conebeam/job.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "conebeam/cancel.hpp"
#include "conebeam/phantom.hpp"
#include "conebeam/vessels.hpp"
#include "scanners/support.hpp"

namespace conebeam {
namespace {

using scanners::refuses;
using testing::ElementsAre;
using testing::HasSubstr;

Scan ball_scan(double arc = 360) {
  return simulate(Phantom{{ball({0, 0, 0}, 20, 0.02)}},
                  Geometry::circular({.angles = even_angles(60, arc),
                                      .detector = {32, 32},
                                      .pixel = {3, 3},
                                      .source_axis = 300,
                                      .source_detector = 450}));
}

using Jobs = scanners::WithFolder;

TEST_F(Jobs, AVolumeInMemoryIsThatOfTheFile) {
  ScanOptions options{.hu = 0.02, .mask = true, .median = 3};
  const auto [volume, report] = run(ball_scan(), options);
  EXPECT_NEAR((*volume)(16, 16, 16), 0, 20);
  EXPECT_EQ((*volume)(0, 0, 16), -1000);
  EXPECT_EQ(report.settings.options.size, volume->grid.size);

  options.output = folder / "v.mha";
  EXPECT_FALSE(run(ball_scan(), options).volume);
  EXPECT_EQ(read_volume(*options.output).voxels, volume->voxels);
}

TEST_F(Jobs, AMethodSelectsASolver) {
  std::vector<double> residuals;
  const JobHooks hooks{.on_iteration = [&](Index, double left) { residuals.push_back(left); }};
  const Outcome outcome = run(ball_scan(), {.method = Method::cgls, .iterations = 8}, hooks);
  EXPECT_NEAR((*outcome.volume)(16, 16, 16), 0.02, 0.002);
  EXPECT_EQ(residuals.size(), 8U);
  EXPECT_EQ(outcome.report.solver->residuals, residuals);
}

TEST_F(Jobs, EachDiagnosticIsToldOnceAndReported) {
  std::vector<Diagnostic> told;
  const JobHooks hooks{.on_diagnostic = [&](const Diagnostic& found) { told.push_back(found); }};
  EXPECT_THROW(run(ball_scan(120), {}, hooks), InputError);
  EXPECT_EQ(run(ball_scan(120), {.force = true}, hooks).report.diagnostics, told);
  ASSERT_THAT(texts_of(told), ElementsAre(HasSubstr("too short")));
  EXPECT_EQ(told[0].severity, Severity::doubt);
  EXPECT_EQ(info(ball_scan(120)).scan.warnings, told);
}

TEST_F(Jobs, ACancelledJobLeavesNothing) {
  const ScanOptions options{.output = folder / "v.mha", .report = folder / "r.json"};
  EXPECT_THROW(run(ball_scan(), options, {.cancelled = [] { return true; }}), Cancelled);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Jobs, AScopeStopsWhatTakesNoProgress) {
  const Scan scan = ball_scan();
  Hysteresis hysteresis({2, 2, 1}, {});
  std::vector<float> voxels(4, 1);
  hysteresis.write(0, voxels);
  const std::array<std::function<void()>, 2> calls{
      [&] { find_axis(scan, {.limits = {.threads = 1}}); }, [&] { hysteresis.segment(voxels); }};
  for (const auto& call : calls) {
    const CancelScope scope([] { return true; });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // It is first asked after that.
    EXPECT_THROW(call(), Cancelled);
  }
}

TEST_F(Jobs, AJobThatNeedsAnOutputAsksForOne) {
  EXPECT_TRUE(refuses([] { run(Job{.scan = ball_scan(), .needs_output = true}); }, "-o"));
}

}  // namespace
}  // namespace conebeam
