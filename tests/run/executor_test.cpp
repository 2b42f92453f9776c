// The executor on the stand-in card, which fails on a missing wait or a stray pointer, and knows
// how much of its memory was really used.

#include <gmock/gmock.h>

#include "conebeam/calibration.hpp"
#include "conebeam/iterate.hpp"
#include "conebeam/smoothing.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/vessels.hpp"
#include "device/arithmetic_kernels.hpp"
#include "device/device_group.hpp"
#include "device/standin/card.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

constexpr Index kibibyte = 1 << 10;

Index peak_on(int card) { return standin::CardMemory::of(card).take_peak(); }

/// A target that is no array, so that its slices are staged.
struct Collected final : VolumeSink {
  explicit Collected(const Grid& grid) : voxels(grid.voxels(), NAN) {}
  void write(Index z, std::span<const float> slice) override { ArraySink(voxels).write(z, slice); }

  std::vector<float> voxels;
};

class OnAStandIn : public testing::Test {
 protected:
  void SetUp() override {
    peak_on(0);
    peak_on(1);
  }

  /// The budget was kept, and was needed.
  static void expect_within(Index budget) {
    const Index peak = peak_on(0);
    EXPECT_LE(peak, budget);
    EXPECT_GT(peak, budget / 8);
  }

  static inline const Geometry geometry =
      laminography({even_angles(21), {30, 24}, {1.5, 1.5}, 200, 300}, 30);
  static inline const Grid grid{.size = {24, 20, 37}, .center = {1, 2, 3}};
  static inline const Volume speckles{grid, noise(grid.voxels(), 1)};
};

TEST_F(OnAStandIn, ProjectionsInTilesOfSlabsAndViewsSumToTheWhole) {
  const Projector whole(geometry, grid, {.device = "reference"});
  const std::vector y = whole(speckles.voxels);
  for (const Index budget : {6 * kibibyte, 20 * kibibyte, 90 * kibibyte}) {
    const Projector tiled(geometry, grid, {.device = "standin", .device_memory = budget});
    EXPECT_LT(relative_error(tiled(speckles.voxels), y), 1e-5);
    EXPECT_LT(relative_error(tiled.T(y), whole.T(y)), 1e-5);
    expect_within(budget);
  }
}

TEST_F(OnAStandIn, CardsAndTheCpuShareAProjection) {
  const Projector whole(geometry, grid, {.device = "reference"});
  const Projector shared(geometry, grid, {.device = "standin:0,standin:1,cpu"});
  const std::vector y = whole(speckles.voxels);
  EXPECT_LT(relative_error(shared(speckles.voxels), y), 1e-5);
  EXPECT_LT(relative_error(shared.T(y), whole.T(y)), 1e-5);
  EXPECT_GT(peak_on(0), 0);
  EXPECT_GT(peak_on(1), 0);
}

TEST_F(OnAStandIn, ASolverThatDoesNotFitPassesThroughTheCard) {
  const std::vector y = Projector(geometry, grid, {.device = "cpu"})(speckles.voxels);
  const Scan scan{geometry, array_source(y, geometry.detector())};
  const SolverOptions solver{.method = Method::sart, .iterations = 2, .confine = true};
  const Volume expected = iterate(scan, grid, solver, {.device = "reference"}).volume;
  for (const Index budget : {40 * kibibyte, 600 * kibibyte}) {
    const auto [volume, report] =
        iterate(scan, grid, solver, {.device = "standin", .device_memory = budget});
    EXPECT_LT(relative_error(volume.voxels, expected.voxels), 1e-4);
    EXPECT_EQ(report.notes.size(), budget == 40 * kibibyte ? 1U : 0U);
    expect_within(budget);
  }
}

TEST_F(OnAStandIn, VolumeFiltersGiveTheSameInAnySlabsAndOnSeveralCards) {
  const Smoothing how{.gaussian = Vec3{1, 1, 1}};
  const VesselOptions vessels{.scales = {1}, .gamma = 0.1};
  const Processor reference({.device = "reference"});
  const std::vector<std::uint8_t> bytes(speckles.voxels.size(), 7);
  for (const char* devices : {"standin", "standin:0,standin:1"}) {
    constexpr Index budget = 70 * kibibyte;
    const Processor processor({.device = devices, .device_memory = budget});
    EXPECT_LT(relative_error(smooth(speckles, how, processor).voxels,
                             smooth(speckles, how, reference).voxels),
              1e-5);
    Collected staged(grid);
    vesselness(speckles, staged, vessels, {}, processor);
    EXPECT_LT(relative_error(staged.voxels, vesselness(speckles, vessels, reference).voxels), 1e-3);
    EXPECT_EQ(statistics({std::span(bytes), grid}, {}, processor).sum, 7.0 * double(grid.voxels()));
    expect_within(budget);
  }
}

TEST_F(OnAStandIn, ArraysOnTheCardAreUsedWhereTheyAre) {
  const Scan scan = simulate(marks(), Geometry::circular(bench_orbit(even_angles(20))));
  const Grid region{{20, 20, 9}, {6, 6, 4.5}};  // It reaches past the field, where it is filled.
  const std::vector<float> pixels = pixels_of(scan);
  const DeviceGroup card("standin", {});
  const Queues queues = card.queues();
  const QueueArray<float> views(*queues.front(), pixels);
  const QueueArray<float> voxels(*queues.front(), region.voxels());
  const Place place{"standin:0"};
  const Scan there{scan.geometry, source_over({std::span(views.get(), pixels.size()), place},
                                              scan.geometry.detector())};
  const Corrections corrections{.rings = true};
  const Volume expected = fdk(scan, region, {.corrections = corrections, .device = "reference"});
  for (const char* device : {"auto", "cpu", "standin:1"}) {
    voxels.write(std::vector(region.voxels(), NAN));
    Fdk(there, region, {.corrections = corrections, .device = device})
        .run({std::span(voxels.get(), region.voxels()), place});
    EXPECT_LT(relative_error(voxels.read(region.voxels()), expected.voxels), 1e-4) << device;
  }
}

TEST_F(OnAStandIn, SurveysAndStagesKeepToTheBudget) {
  const Scan scan =
      binned(simulate(marks(), Geometry::circular(bench_orbit(even_angles(40)))), 2, 2);
  const Grid region{{60, 60, 50}, {1, 1, 1}};
  FdkOptions options{.corrections = {.outliers = true, .scatter = 0.1, .rings = true},
                     .device = "cpu"};
  const Volume expected = fdk(scan, region, options);
  options.device = "standin";
  options.device_memory = 1024 * kibibyte;
  EXPECT_GT(Fdk(scan, region, options).plan().slabs, 1);
  EXPECT_LT(relative_error(fdk(scan, region, options).voxels, expected.voxels), 1e-5);
  expect_within(options.device_memory);
}

TEST_F(OnAStandIn, EveryKindOfJobRefusesASmallBudgetAlikeAndBeforeItStarts) {
  const Scan scan = simulate(marks(), Geometry::circular(bench_orbit(even_angles(12))));
  const auto expect_refusal = [](const auto& job) {
    EXPECT_THAT(job, testing::ThrowsMessage<InputError>(testing::ContainsRegex(
                         "the budget .--device-memory. of .* MiB is too small: this job needs at "
                         "least [0-9]+ MiB on standin:0")));
    EXPECT_EQ(peak_on(0), 0);
  };
  expect_refusal([&] { fdk(scan, grid, {.device = "standin", .device_memory = 100}); });
  expect_refusal([&] { iterate(scan, grid, {}, {.device = "standin", .device_memory = 100}); });
  expect_refusal([&] {
    (void)Projector(geometry, grid, {.device = "standin", .device_memory = 100})(speckles.voxels);
  });
  expect_refusal([&] {
    smooth(speckles, {.median = 3}, Processor({.device = "standin", .device_memory = 100}));
  });
}

TEST_F(OnAStandIn, TheCardIsAsStrictAsARealOne) {
  const DeviceGroup card("standin", {});
  const Queues queues = card.queues();
  Queue& queue = *queues.front();
  EXPECT_THROW(queue.measure({speckles.voxels.data(), 10}), Error);
  EXPECT_THROW((void)queue.allocate(standin::card_bytes), Error);
  EXPECT_THROW(queue.for_each({1, 1, 1}, [](Element) {}), Error);

  const Memory value = queue.allocate(1);
  queue.for_each({1, 1, 1}, kernels::Fill{value.get(), 3});
  float seen = 0;
  queue.transfer({value.get(), &seen, sizeof(float)});
  EXPECT_TRUE(std::isnan(seen));
  queue.finish();
  queue.transfer({value.get(), &seen, sizeof(float)});
  EXPECT_EQ(seen, 3);
}

}  // namespace
}  // namespace conebeam::test
