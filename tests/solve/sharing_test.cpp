#include "conebeam/iterate.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

class SharedSolver : public testing::TestWithParam<std::string> {
 protected:
  const Phantom phantom{{ball({}, 26, water), ball({14, 0, 3}, 6, 0.02)}};
  const Scan scan =
      simulate(phantom, Geometry::circular({even_angles(12), {24, 24}, {4.5, 4.5}, 300, 450}));
  const Grid grid{.size = {22, 21, 20}, .voxel = {3, 3, 3}};
};

TEST_P(SharedSolver, GivesTheResultOfOneDevice) {
  // A subset of SART has fewer views than there are devices.
  for (const SolverOptions& solver :
       {SolverOptions{.method = Method::sirt, .iterations = 3},
        {.method = Method::sart, .iterations = 2, .subsets = 12},
        {.method = Method::cgls, .iterations = 3, .start = Start::fdk},
        {.method = Method::tv, .iterations = 3},
        {.method = Method::mbir, .iterations = 3}}) {
    const Solution one = iterate(scan, grid, solver, {.device = "cpu", .force = true});
    const Solution shared = iterate(scan, grid, solver, {.device = GetParam(), .force = true});
    EXPECT_LT(relative_error(shared.volume.voxels, one.volume.voxels), 1e-5) << int(*solver.method);
    EXPECT_EQ(shared.report.device, GetParam());
  }
}

INSTANTIATE_TEST_SUITE_P(, SharedSolver,
                         testing::Values("standin:0,standin:1", "cpu,standin:0", "standin:1,cpu"));

TEST(SolverDevices, ACardThatIsLeftAloneKeepsTheArrays) {
  const Scan scan = simulate({{ball({}, 20, water)}},
                             Geometry::circular({even_angles(8), {20, 20}, {4.5, 4.5}, 300, 450}));
  const Grid grid{.size = {16, 16, 16}, .voxel = {3, 3, 3}};
  const SolverReport report =
      iterate(scan, grid, {Method::cgls, 3}, {.device = "reference,standin:0"}).report;
  EXPECT_EQ(report.device, "standin:0");
  EXPECT_TRUE(report.notes.at(0).starts_with("left out reference"));
}

}  // namespace
}  // namespace conebeam::test
