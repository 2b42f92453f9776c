#include "conebeam/clinical.hpp"
#include "conebeam/iterate.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

const Phantom marked{{ball({}, 26, water), ball({14, 0, 0}, 6, 0.02), ball({-4, 11, 6}, 6, 0.04)}};
const Grid coarse{.size = {32, 32, 32}, .voxel = {2, 2, 2}};

Geometry circle_of(Index views) {
  return Geometry::circular({even_angles(views), {36, 36}, {3, 3}, 300, 450});
}

void expect_marks(const Volume& volume, double tolerance) {
  EXPECT_NEAR(blob_at(volume, {-8, -10, -4}, 7).mean, 0.02, 0.02 * tolerance);
  EXPECT_NEAR(blob_at(volume, {14, 0, 0}, 3).mean, 0.04, 0.04 * tolerance);
  EXPECT_NEAR(blob_at(volume, {-4, 11, 6}, 3).mean, 0.06, 0.06 * tolerance);
}

class Solvers : public Projecting {
 protected:
  static Solution solve(const Scan& scan, const Grid& grid, const SolverOptions& solver) {
    return iterate(scan, grid, solver, {.device = GetParam()});
  }
};

TEST_P(Solvers, EachFindsThePhantom) {
  const Scan scan = simulate(marked, circle_of(40));
  for (const Method method : {Method::sirt, Method::sart, Method::cgls, Method::tv}) {
    for (const bool nonnegative : {false, true}) {
      SCOPED_TRACE(testing::Message() << int(method) << " " << nonnegative);
      const Index iterations = method == Method::sirt ? 60 : method == Method::tv ? 30 : 12;
      const auto [volume, report] = solve(
          scan, coarse, {.method = method, .iterations = iterations, .nonnegative = nonnegative});
      expect_marks(volume, 0.06);
      ASSERT_EQ(std::ssize(report.residuals), iterations);
      EXPECT_LT(report.residuals.back(), 0.04);
      EXPECT_EQ(std::ranges::min(volume.voxels) >= 0, nonnegative);
    }
  }
}

TEST_P(Solvers, ResidualsAreThoseOfTheEstimates) {
  const Geometry geometry = circle_of(12);
  const std::vector y = pixels_of(simulate(marked, geometry));
  const Projector A(geometry, coarse, {.device = "reference"});
  std::vector<float> x(coarse.voxels());
  for (const Method method : {Method::sirt, Method::cgls}) {
    const auto run = [&](Index iterations) {
      return iterate(y, geometry, coarse, x, {method, iterations}, {.device = GetParam()})
          .residuals;
    };
    const std::vector longer = run(6);
    EXPECT_TRUE(std::ranges::is_sorted(longer, std::greater()));
    EXPECT_NEAR(run(3).back(), longer[2], 1e-5);
    EXPECT_NEAR(relative_error(A(x), y), longer[2], 1e-5);
  }
}

TEST_P(Solvers, AStartIsUsed) {
  const Geometry geometry = circle_of(40);
  const std::vector y = pixels_of(simulate(marked, geometry));
  std::vector<float> x(coarse.voxels());
  const auto run = [&](Start start, Index iterations) {
    return iterate(y, geometry, coarse, x,
                   {.method = Method::sirt, .iterations = iterations, .start = start},
                   {.device = GetParam()})
        .residuals.back();
  };
  const double after_four = run(Start::zero, 4);
  EXPECT_LT(run(Start::fdk, 1), 0.5 * after_four);
  run(Start::zero, 2);
  EXPECT_NEAR(run(Start::given, 2), after_four, 1e-5);
}

TEST_P(Solvers, TotalVariationBeatsLeastSquaresOnFewNoisyViews) {
  const Scan scan = simulate(marked, circle_of(9), {.photons = 2e4});
  const auto error = [&](Method method) {
    return relative_error(
        solve(scan, coarse, {.method = method, .nonnegative = true}).volume.voxels,
        sampled(marked, coarse));
  };
  EXPECT_LT(error(Method::tv), 0.7 * error(Method::cgls));
}

TEST_P(Solvers, AHelixOverALongPhantomIsRight) {
  const Phantom rod{
      {{{}, {24, 20, 400}, water}, ball({10, 0, -40}, 7, 0.02), ball({-4, 8, 35}, 7, 0.04)}};
  const Geometry geometry = helix({even_angles(200, 5 * 360), {36, 16}, {3, 3}, 200, 300}, 130);
  const Volume volume =
      solve(simulate(rod, geometry), choose_grid(geometry), {.method = Method::cgls}).volume;
  EXPECT_EQ(volume.grid.size[2], 81);
  EXPECT_NEAR(blob_at(volume, {10, 0, -40}, 4).mean, 0.04, 0.001);
  EXPECT_NEAR(blob_at(volume, {-4, 8, 35}, 4).mean, 0.06, 0.002);
  Volume masked = volume;
  ArraySink array(masked.voxels);
  MaskSink(array, geometry, volume.grid).write(40, std::vector(volume.grid.slice_voxels(), 1.0F));
  EXPECT_EQ(masked(18, 18, 40), 1);
  EXPECT_EQ(masked(0, 0, 40), 0);
  for (const double z : {-55, -20, 0, 15, 55}) {
    EXPECT_NEAR(blob_at(volume, {0, -4, z}, 7).mean, water, 0.015 * water) << z;
  }
}

TEST_P(Solvers, ARegionOfALargerObjectIsRight) {
  const Scan scan = simulate(marked, circle_of(40));
  const Grid region{.size = {8, 7, 2}, .voxel = {2, 2, 2}, .center = {11, 0, 0}};
  const Solution solution = solve(scan, region, {.method = Method::cgls, .iterations = 12});
  EXPECT_NEAR(blob_at(solution.volume, {14, 0, 0}, 3).mean, 0.04, 0.002);
  EXPECT_TRUE(solution.report.warnings.empty());
  EXPECT_THROW(solve(scan, region, {.method = Method::cgls, .confine = true}), InputError);
}

TEST_P(Solvers, EveryThinSliceHoldsTheObject) {
  const Phantom rod{{{{2, -3, 0}, {20, 20, 4000}, water}}};
  const Scan scan =
      simulate(rod, Geometry::circular({even_angles(24), {28, 8}, {3, 3}, 1000, 1500}));
  for (const Method method : {Method::sirt, Method::sart, Method::cgls, Method::tv}) {
    // The single slice lies between the rays through two rows' centres.
    for (const Index slices : {1, 7}) {
      const Grid grid{.size = {28, 28, slices}, .voxel = {2, 2, 0.37}};
      const Index iterations = method == Method::sirt || method == Method::tv ? 30 : 10;
      const Volume volume = solve(scan, grid, {method, iterations}).volume;
      for (Index z = 0; z < slices; ++z) {
        double sum = 0;
        for (Index k = 0; k < 64; ++k) sum += volume(11 + k % 8, 8 + k / 8, z);
        EXPECT_NEAR(sum / 64, water, 0.03 * water) << int(method) << " " << z << " of " << slices;
      }
    }
  }
}

TEST_P(Solvers, ASinogramFillsAFineSlice) {
  const Phantom rod{{{{2, -3, 0}, {20, 20, 4000}, water}}};
  const Scan scan = simulate(rod, Geometry::circular({even_angles(24), {28, 1}, {3, 3}, 300, 450}));
  const Grid grid{.size = {140, 140, 1}, .voxel = {0.4, 0.4, 0.4}};
  const auto [volume, report] = solve(scan, grid, {Method::cgls, 8});
  EXPECT_EQ(report.grid.size[2], 1);
  for (Index k = 0; k < 900; ++k) {
    ASSERT_NEAR(volume(60 + k % 30, 48 + k / 30, 0), water, 0.1 * water) << k;
  }
}

TEST_P(Solvers, ASmallBudgetChangesNothing) {
  const Scan scan = simulate(marked, circle_of(40));
  const SolverOptions solver{.method = Method::tv, .iterations = 5};
  const Solution split =
      iterate(scan, coarse, solver, {.device = GetParam(), .device_memory = 500'000});
  EXPECT_LT(relative_error(split.volume.voxels, solve(scan, coarse, solver).volume.voxels), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(, Solvers, testing::Values("cpu", "cuda:0"), kind_of);

TEST(Solver, ScratchFilesChangeNothing) {
  const Geometry geometry = circle_of(40);
  const Scan scan = simulate(marked, geometry);
  const SolverOptions solver{.method = Method::tv, .iterations = 3};
  const FdkOptions roomy{.device = "cpu"};
  const FdkOptions tight{.device = "cpu", .memory = 500'000};
  const auto in_scratch_files = [](const SolverReport& report) {
    return std::ranges::any_of(report.notes, [](const std::string& note) {
      return note.find("scratch files") != std::string::npos;
    });
  };
  const Solution split = iterate(scan, coarse, solver, tight);
  EXPECT_TRUE(in_scratch_files(split.report));
  EXPECT_LT(relative_error(split.volume.voxels, iterate(scan, coarse, solver, roomy).volume.voxels),
            1e-4);

  // The caller's arrays stay where they are, and only the solver's own go to files.
  const std::vector y = pixels_of(scan);
  std::vector<float> x(coarse.voxels());
  std::vector<float> expected(coarse.voxels());
  EXPECT_TRUE(in_scratch_files(iterate(y, geometry, coarse, x, solver, tight)));
  EXPECT_FALSE(in_scratch_files(iterate(y, geometry, coarse, expected, solver, roomy)));
  EXPECT_LT(relative_error(x, expected), 1e-4);
}

TEST(Solver, StopsWhenAsked) {
  Index last = 0;
  const SolverOptions solver{.method = Method::sirt,
                             .on_iteration = [&](Index iteration, double) { last = iteration; }};
  const FdkOptions options{.device = "cpu", .progress = [&](double) { return last < 3; }};
  EXPECT_THROW(iterate(simulate(marked, circle_of(8)), coarse, solver, options), Cancelled);
  EXPECT_EQ(last, 3);
}

TEST(Solver, EnclosesAnyGridOnAnyCircle) {
  const Phantom rod{{{{}, {30, 30, 4000}, water}}};
  const Grid cube{.size = {10, 10, 10}, .voxel = {3, 3, 3}, .center = {0, 0, -10}};
  Grid tilted_cube = cube;
  for (Vec3& axis : tilted_cube.axes) axis = rotated(axis, {1, 0, 0}, 80);
  const CircularOrbit off_centre{even_angles(50, 220), {40, 32}, {3, 3}, 300, 450, false, 12};
  const CircularOrbit half_cone{even_angles(40), {40, 40}, {4.5, 4.5}, 100, 200, false, {}, 6};
  for (const auto& [orbit, grid] : {std::pair{off_centre, tilted_cube}, {half_cone, cube}}) {
    const Scan scan = simulate(rod, Geometry::circular(orbit));
    const Solution solution = iterate(scan, grid, {.method = Method::cgls}, {.device = "cpu"});
    EXPECT_NEAR(blob_at(solution.volume, cube.center, 12).mean, water, 0.02 * water);
    EXPECT_LT(solution.report.residuals.back(), 0.02);
  }
}

TEST(Solver, AGridFarWiderThanTheFieldKeepsTheValues) {
  const Phantom rod{{{{3, -2, 0}, {28, 28, 4000}, water}, ball({14, 6, 0}, 6, 0.02)}};
  const Scan scan = simulate(rod, Geometry::circular({even_angles(48), {36, 3}, {3, 3}, 300, 450}));
  const Grid grid{.size = {101, 90, 1}, .voxel = {2, 2, 2}, .center = {20, -8, 0}};
  const Volume volume = iterate(scan, grid, {.method = Method::sart}, {.device = "cpu"}).volume;
  EXPECT_NEAR(blob_at(volume, {-8, -8, 0}, 9).mean, water, 0.02 * water);
  EXPECT_NEAR(blob_at(volume, {14, 6, 0}, 3).mean, 0.04, 0.002);
  EXPECT_EQ(blob_at(volume, {80, 0, 0}, 20).mean, 0);
}

TEST(Solver, SlicesBetweenTheRowsHaveNoStripes) {
  const Phantom rod{{{{1, -2, 0}, {20, 20, 4000}, water}}};
  const Scan scan =
      simulate(rod, Geometry::circular({even_angles(48), {32, 8}, {3, 3}, 1000, 1500}));
  const Grid grid{.size = {32, 32, 3}, .voxel = {2, 2, 2}};
  const Volume volume = iterate(scan, grid, {.method = Method::cgls}, {.device = "cpu"}).volume;
  for (const Index z : {0, 1, 2}) EXPECT_NEAR(volume(16, 16, z), water, 0.05 * water) << z;
}

TEST(Solver, TruncatedViewsKeepTheLevelOfTheValues) {
  const Phantom wide{{{{1, -2, 0}, {44, 42, 4000}, water}, ball({10, 0, 0}, 7, 0.02)}};
  CircularOrbit circle{even_angles(48), {30, 8}, {3, 3}, 300, 450};
  std::vector geometries{Geometry::circular(circle), helix(circle, 12)};
  circle.detector.columns = 19;
  circle.axis_column = 4;
  geometries.push_back(Geometry::circular(circle));
  for (const Geometry& geometry : geometries) {
    // A grid that is much wider than the object must not dilute it.
    for (const auto& [width, solver] : {std::pair<Index, SolverOptions>{20, {Method::cgls, 10}},
                                        {64, {Method::sirt, 10}},
                                        {20, {Method::tv, 40}}}) {
      const Grid grid{.size = {width, width, 2}, .voxel = {2, 2, 2}};
      const auto [volume, report] =
          iterate(simulate(wide, geometry), grid, solver, {.device = "cpu"});
      EXPECT_NEAR(blob_at(volume, {-8, -4, 0}, 7).mean, water, 0.04 * water) << width;
      EXPECT_TRUE(report.warnings.empty());
    }
  }
}

TEST(Solver, RefusesViewsThatDoNotShowWhereTheObjectEnds) {
  const Phantom vast{{{{}, {200, 200, 4000}, water}, ball({10, 0, 0}, 7, 0.02)}};
  const Geometry geometry = Geometry::circular({even_angles(24), {20, 2}, {3, 3}, 600, 900});
  const Grid grid{.size = {20, 20, 2}, .voxel = {2, 2, 2}};
  EXPECT_THROW(iterate(simulate(vast, geometry), grid, {}, {.device = "cpu"}), InputError);
}

TEST(Solver, ARegionOfAPlateIsRight) {
  const Grid whole{.size = {100, 100, 4}, .voxel = {2, 2, 2}};
  const Grid region{.size = {10, 10, 4}, .voxel = {2, 2, 2}};
  const Geometry geometry = laminography({even_angles(24), {28, 28}, {3, 3}, 300, 450}, 50);
  // The narrow plate is in every view, and the wide one fills them.
  for (const double radius : {22, 400}) {
    const std::vector plate = sampled({{{{}, {radius, radius, 4000}, water}}}, whole);
    const std::vector views = Projector(geometry, whole, {.device = "cpu"})(plate);
    const Scan scan{geometry, source_over(views, geometry.detector())};
    const Volume volume = iterate(scan, region, {.method = Method::sart}, {.device = "cpu"}).volume;
    const auto [least, most] = std::ranges::minmax(volume.voxels);
    EXPECT_NEAR(least, water, 0.1 * water) << radius;
    EXPECT_NEAR(most, water, 0.1 * water) << radius;
  }
}

TEST(Solver, NeitherNoiseNorAnEarlyStopIsADoubt) {
  const Scan noisy = simulate({{ball({}, 20, 0.002)}}, circle_of(40), {.photons = 400});
  const SolverReport report = iterate(noisy, coarse, {Method::sirt, 20}, {.device = "cpu"}).report;
  EXPECT_GT(report.residuals.back(), 0.5);
  EXPECT_TRUE(report.warnings.empty());

  const Scan scan = simulate(marked, circle_of(8));
  const Solution first =
      iterate(scan, coarse, {.iterations = 1, .relaxation = 0.2}, {.device = "cpu"});
  EXPECT_EQ(first.report.warnings.at(0).severity, Severity::warning);
}

TEST(Solver, NothingMeasuredGivesZeros) {
  for (const Method method : {Method::sirt, Method::sart, Method::cgls, Method::tv}) {
    const Solution solution =
        iterate(simulate({}, circle_of(8)), coarse, {method, 3}, {.device = "cpu"});
    EXPECT_EQ(inner(solution.volume.voxels, solution.volume.voxels), 0);
  }
}

TEST(Solver, RefusesWhatItCannotServe) {
  const Scan scan = simulate(marked, circle_of(8));
  const auto refuses = [&](const Grid& grid, const SolverOptions& solver,
                           const FdkOptions& options) {
    EXPECT_THROW(iterate(scan, grid, solver, options), InputError);
  };
  refuses({.size = {4, 4, 4}, .center = {0, 0, 200}}, {}, {});
  refuses(coarse, {.iterations = 0}, {});
  refuses(coarse, {.method = Method::sart, .subsets = 9}, {});
  refuses(coarse, {.relaxation = 2}, {});
  refuses(coarse, {.tv_weight = 1}, {});
  refuses(coarse, {.strength = 0}, {});
  refuses(coarse, {.photons = NAN}, {});
  refuses(coarse, {.relaxation = 1, .strength = 1}, {});
  refuses(coarse, {.method = Method::cgls, .photons = 1e4}, {});
  refuses(coarse, {}, {.filter = Filter::hann});
  refuses(coarse, {}, {.memory = 1000});
}

}  // namespace
}  // namespace conebeam::test
