// The terms that restore a circular scan's values far from its mid-plane.

#include <gmock/gmock.h>

#include "conebeam/calibration.hpp"
#include "conebeam/fdk_operator.hpp"
#include "conebeam/iterate.hpp"
#include "device/device_group.hpp"
#include "devices/every_device.hpp"

namespace conebeam::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Its half cone angle is 15°, and pixels are 1 mm on the axis.
CircularOrbit wide_cone(std::vector<double> angles = even_angles(90)) {
  return {.angles = std::move(angles),
          .detector = {80, 80},
          .pixel = {2, 2},
          .source_axis = 150,
          .source_detector = 300};
}

const Phantom raised_ball{{ball({3, -2, 4}, 30, water)}};
const Grid coronal_slab{{41, 3, 71}, {1, 1, 1}};

/// The mean around a point high in that ball, where FDK is 3.3% too low, over the true value.
double high_in_the_ball(const Volume& volume) {
  return blob_at(volume, {3, 0, 23}, 4).mean / water;
}

Volume with_terms(const Scan& scan, const Grid& grid, FdkOptions options = {}) {
  options.cone_correction = true;
  options.device = "cpu";
  return fdk(scan, grid, options);
}

using ConeCorrection = EveryDevice;

TEST_P(ConeCorrection, RestoresABall) {
  const Scan scan = simulate(raised_ball, Geometry::circular(wide_cone()));
  EXPECT_LT(high_in_the_ball(run(scan, coronal_slab).volume), 0.975);
  EXPECT_NEAR(high_in_the_ball(run(scan, coronal_slab, {.cone_correction = true}).volume), 1, 3e-3);
}

TEST_P(ConeCorrection, AnArrayOnTheCardIsCorrectedThere) {
  const DeviceGroup card(GetParam().device, {});
  const Queues queues = card.queues();
  if (queues.front()->traits().in_host_memory) GTEST_SKIP() << "its arrays are the host's";
  const Scan scan = simulate(raised_ball, Geometry::circular(wide_cone(even_angles(24))));
  const QueueArray<float> voxels(*queues.front(), coronal_slab.voxels());
  Fdk(scan, coronal_slab,
      {.precision = Precision::exact, .device = GetParam().device, .cone_correction = true})
      .run({std::span(voxels.get(), coronal_slab.voxels()), Place{GetParam().device}});
  const Volume expected = with_terms(scan, coronal_slab);
  EXPECT_LT(difference(voxels.read(coronal_slab.voxels()), expected.voxels).largest, 1e-4 * water);
}

INSTANTIATE_TEST_SUITE_P(, ConeCorrection, testing::ValuesIn(each_device()), label_of);

TEST(ConeTerms, ServeAnyCircularScan) {
  const auto expect_restored = [](const char* name, const Geometry& geometry) {
    const Volume volume = with_terms(simulate(raised_ball, geometry), coronal_slab);
    EXPECT_NEAR(high_in_the_ball(volume), 1, 6e-3) << name;
  };
  const auto changed = [](const auto& change) {
    CircularOrbit orbit = wide_cone();
    change(orbit);
    return Geometry::circular(orbit);
  };
  expect_restored("short", Geometry::circular(wide_cone(even_angles(75, -225, 40))));
  expect_restored("offset", changed([](auto& o) { o.detector.columns = 52, o.axis_column = 11; }));
  expect_restored("raised", changed([](auto& o) { o.detector.rows = 50, o.central_row = 42; }));
  expect_restored("oblong", changed([](auto& o) { o.detector.rows = 120, o.pixel[1] = 1.4; }));
  expect_restored("curved", changed([](auto& o) { o.detector_radius = 300; }));
  expect_restored("leaning", tilted(Geometry::circular(wide_cone()), 8, 5));
  for (const double roll : {3, 20, 90, 180}) {
    expect_restored("rolled", changed([&](auto& o) { o.axis_tilt = roll; }));
  }
  expect_restored("about a slanted axis", mapped(Geometry::circular(wide_cone()),
                                                 [](Vec3 v) { return rotated(v, {0, 1, 0}, 20); }));
}

TEST(ConeTerms, ReduceTheErrorInAStackOfDiscs) {
  Phantom discs;
  for (const double z : {-30, -18, -6, 6, 18, 30})
    discs.ellipsoids.push_back({{0, 0, z}, {28, 28, 3}, water});
  const Scan scan = simulate(discs, Geometry::circular(wide_cone()));
  const auto errors = [](const Volume& volume) {
    return std::array{water - blob_at(volume, {0, 0, 18}, 1.5).mean,
                      blob_at(volume, {0, 0, -24}, 1.5).mean};
  };
  const auto [disc, gap] = errors(fdk(scan, coronal_slab, {.device = "cpu"}));
  const auto [corrected_disc, corrected_gap] = errors(with_terms(scan, coronal_slab));
  EXPECT_LT(std::abs(corrected_disc), 0.65 * disc);
  EXPECT_LT(std::abs(corrected_gap), 0.5 * gap);
}

// FDK is exact for it. A row with no good pixel reads as air, but must not count as such here.
TEST(ConeTerms, LeaveALongCylinderAlone) {
  const Geometry geometry = Geometry::circular(wide_cone(even_angles(30)));
  std::vector<float> pixels = pixels_of(simulate({{{{4, 0, 0}, {28, 24, 1e5}, water}}}, geometry));
  for (Index view = 0; view < 30; ++view) std::fill_n(&pixels[(view * 80 + 15) * 80], 80, NAN);
  const Scan scan{geometry, array_source(pixels, geometry.detector())};
  const Volume plain = fdk(scan, coronal_slab, {.device = "cpu"});
  EXPECT_LT(difference(with_terms(scan, coronal_slab).voxels, plain.voxels).largest, 1e-4 * water);
}

TEST(ConeTerms, SeeTheViewsAsTheyAreCorrected) {
  CircularOrbit orbit = wide_cone();
  orbit.detector = {160, 160};
  orbit.pixel = {1, 1};
  const Scan scan = binned(simulate(raised_ball, Geometry::circular(orbit)), 2, 2);
  const Volume tripled =
      with_terms(scan, coronal_slab, {.corrections = {.beam_hardening = {0, 3}}});
  EXPECT_NEAR(high_in_the_ball(tripled), 3, 0.01);
}

TEST(ConeTerms, AreTheSameHoweverTheJobIsSplit) {
  const Scan scan = simulate(raised_ball, Geometry::circular(wide_cone(even_angles(40))), {1e4, 1});
  FdkOptions options{.corrections = {.outliers = true, .scatter = 0.05, .rings = true},
                     .device = "cpu",
                     .cone_correction = true};
  const Volume whole = fdk(scan, coronal_slab, options);

  options.device = "standin:0,standin:1";
  options.device_memory = 1 << 20;
  options.threads = 2;  // A stand-in card takes some memory for each thread.
  std::vector<float> parts(coronal_slab.voxels(), NAN);
  for (const Range slices : {Range{0, 58}, {58, 59}, {59, 71}}) {
    options.slices = slices;
    Fdk(scan, coronal_slab, options).run(parts);
  }
  EXPECT_LT(difference(parts, whole.voxels).largest, 1e-5 * water);
}

TEST(ConeTerms, AreRefusedWithTheCause) {
  const auto expect_refusal = [](const auto& call, const char* cause) {
    EXPECT_THAT(call, ThrowsMessage<InputError>(
                          testing::AllOf(HasSubstr("cone-correction"), HasSubstr(cause))));
  };
  const auto scan_on = [](const CircularOrbit& orbit) {
    return simulate(raised_ball, Geometry::circular(orbit));
  };
  const Grid point{{1, 1, 1}};
  const Scan scan = scan_on(wide_cone());
  const FdkOptions asked{.cone_correction = true};
  CircularOrbit parallel = wide_cone();
  parallel.parallel = true;
  CircularOrbit helix = wide_cone(even_angles(180, 720));
  helix.feed = 30;
  CircularOrbit slanted = wide_cone();
  slanted.laminography = 45;
  CircularOrbit fan = wide_cone();
  fan.detector.rows = 2;
  expect_refusal([&] { with_terms(scan_on(parallel), point); }, "parallel beam");
  expect_refusal([&] { with_terms(scan_on(helix), point); }, "a helix");
  expect_refusal([&] { with_terms(scan_on(slanted), point); }, "laminography");
  expect_refusal([&] { with_terms(scan_on(fan), point); }, "the views have 2");
  expect_refusal([&] { with_terms(scan, point, {.prefiltered = true}); }, "prefiltered");
  expect_refusal([&] { const FdkOperator unused(scan.geometry, point, asked); }, "plain FDK");
  expect_refusal([&] { iterate(scan, point, {.method = Method::sirt}, asked); }, "--start fdk");
}

}  // namespace
}  // namespace conebeam::test
