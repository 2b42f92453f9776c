// Every kernel on a job that is small enough for a race checker, which slows it a thousandfold.

#include "conebeam/calibration.hpp"
#include "conebeam/iterate.hpp"
#include "conebeam/registration.hpp"
#include "conebeam/smoothing.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/vessels.hpp"
#include "device/device_group.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

const Phantom bead{{ball({1, 2, 0}, 7, water)}};

CircularOrbit small_orbit(Index views, double tilt = 0) {
  return {.angles = even_angles(views),
          .detector = {32, 12},
          .source_axis = 1000,
          .source_detector = 1500,
          .axis_tilt = tilt};
}

class SmallFdk : public EveryDevice {
 protected:
  static void expect_reference(const CircularOrbit& orbit, const Corrections& corrections = {},
                               Detector bin = {1, 1}) {
    Scan scan = simulate(bead, Geometry::circular(orbit));
    if (bin.pixels() > 1) scan = binned(scan, bin.columns, bin.rows);
    const Grid tile{{20, 11, 8}, {0.7, 0.7, 0.7}};
    const Volume expected =
        fdk(scan, tile, plain_fdk({.corrections = corrections, .device = "reference"}));
    const Volume volume = run(scan, tile, {.corrections = corrections}).volume;
    EXPECT_LT(difference(volume.voxels, expected.voxels).largest,
              (GetParam().approximate() ? 5e-3 : 1e-4) * peak_of(expected));
  }
};

// A whole batch uses all of a tiled kernel's shared memory. The rest of the views are odd.
TEST_P(SmallFdk, AWholeBatchAndARest) { expect_reference(small_orbit(259)); }

TEST_P(SmallFdk, ATiltedDetector) { expect_reference(small_orbit(41, 0.86)); }

TEST_P(SmallFdk, AnArrayOnTheCardIsFilledThere) {
  const DeviceGroup card(GetParam().device, {});
  const Queues queues = card.queues();
  if (queues.front()->traits().in_host_memory) GTEST_SKIP() << "its arrays are the host's";
  const Scan scan = simulate(bead, Geometry::circular(small_orbit(24)));
  const Grid wide{{30, 27, 11}};
  const QueueArray<float> voxels(*queues.front(), wide.voxels());
  Fdk(scan, wide, {.precision = Precision::exact, .device = GetParam().device})
      .run({std::span(voxels.get(), wide.voxels()), Place{GetParam().device}});
  const Volume expected = fdk(scan, wide, {.device = "reference"});
  EXPECT_EQ(expected(0, 0, 5), 0);
  EXPECT_LT(difference(voxels.read(wide.voxels()), expected.voxels).largest,
            1e-4 * peak_of(expected));
}

TEST_P(SmallFdk, TruncatedRows) {
  CircularOrbit orbit = small_orbit(6);
  orbit.detector.columns = 16;
  expect_reference(orbit, {.outliers = true, .truncation = true});
  expect_reference(orbit, {.mirror_pad = 0.5});
}

TEST_P(SmallFdk, SurveysAndStagesOnViews) {
  const Corrections all{.outliers = true, .scatter = 0.1, .rings = true};
  expect_reference(small_orbit(19, 8), all, {2, 3});
}

INSTANTIATE_TEST_SUITE_P(, SmallFdk, testing::ValuesIn(all_targets()), label_of);

class SmallJobs : public Projecting {
 protected:
  /// Calls `work` with a device's name.
  static void expect_reference(const auto& work) {
    EXPECT_LT(relative_error(work(GetParam()), work("reference")), 1e-4);
  }

  static inline const Grid grid{{14, 11, 9}, {1.5, 1.5, 1.5}};
  static inline const Volume speckles{grid, noise(grid.voxels(), 1)};
};

// Level rays and steep ones have their own back-projectors.
TEST_P(SmallJobs, Projectors) {
  for (const double climb : {0, 55}) {
    expect_reference([&](const std::string& device) {
      const Projector A(laminography(small_orbit(4), climb), grid, {.device = device});
      return A.T(A(speckles.voxels));
    });
  }
}

TEST_P(SmallJobs, ProjectorsOnFineVoxels) {
  const Grid fine{grid.size, {0.4, 0.5, 0.15}};
  expect_reference([&](const std::string& device) {
    const Projector A(Geometry::circular(small_orbit(3, 2)), fine, {.device = device});
    return A.T(A(speckles.voxels));
  });
}

TEST_P(SmallJobs, CglsOnFineVoxels) {
  const Scan scan = simulate(bead, Geometry::circular(small_orbit(3)));
  const Grid thin{{14, 11, 27}, {1.5, 1.5, 0.4}};
  const SolverOptions solver{.method = Method::cgls, .iterations = 2, .confine = true};
  expect_reference([&](const std::string& device) {
    return iterate(scan, thin, solver, {.device = device}).volume.voxels;
  });
}

TEST_P(SmallJobs, Solvers) {
  const Scan scan = simulate(bead, Geometry::circular(small_orbit(4)));
  for (const Method method : {Method::sirt, Method::sart, Method::cgls, Method::tv}) {
    const SolverOptions solver{
        .method = method, .iterations = 2, .nonnegative = true, .confine = true};
    expect_reference([&](const std::string& device) {
      return iterate(scan, grid, solver, {.device = device}).volume.voxels;
    });
  }
}

// The means are narrow, wide, and too wide for a tile.
TEST_P(SmallJobs, Smoothing) {
  for (const Smoothing& how : {Smoothing{.mean = Size3{3, 5, 3}},
                               {.mean = Size3{27, 1, 1}},
                               {.mean = Size3{131, 1, 3}},
                               {.median = 3},
                               {.median = 5},
                               {.gaussian = Vec3{2, 1, 1}}}) {
    expect_reference([&](const std::string& device) {
      return smooth(speckles, how, Processor({.device = device})).voxels;
    });
  }
}

TEST_P(SmallJobs, Vessels) {
  expect_reference([](const std::string& device) {
    return vesselness(speckles, {.scales = {1.5, 2}}, Processor({.device = device})).voxels;
  });
}

TEST_P(SmallJobs, Statistics) {
  const Statistics found =
      statistics(speckles, {.bins = 2, .range = {{0, 1}}, .percentiles = {100}},
                 Processor({.device = GetParam()}));
  EXPECT_NEAR(found.sum, std::accumulate(speckles.voxels.begin(), speckles.voxels.end(), 0.0),
              1e-3);
  EXPECT_EQ(found.histogram.at(0),
            std::ranges::count_if(speckles.voxels, [](float value) { return value < 0.5F; }));
  EXPECT_EQ(found.percentiles.at(0), peak_of(speckles));
}

TEST_P(SmallJobs, Registration) {
  const Processor processor({.device = GetParam()});
  const Volume fixed = smooth(speckles, {.gaussian = Vec3{2, 2, 2}}, processor);
  Volume moving = fixed;
  moving.grid.center = {1, -0.5, 0.7};
  const Transform found = register_volumes(fixed, moving, {.spacing = 12}, processor).transform;
  EXPECT_LT(norm(found({}) - moving.grid.center), 0.3);

  std::vector<float> warped(grid.voxels());
  warp(moving, found, grid, warped, {}, processor);
  EXPECT_NEAR(warped[warped.size() / 2], fixed.voxels[warped.size() / 2], 0.01);
}

INSTANTIATE_TEST_SUITE_P(, SmallJobs, testing::Values("cpu", "standin:0", "cuda:0"), kind_of);

}  // namespace
}  // namespace conebeam::test
