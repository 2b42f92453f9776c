// FDK of parallel beams, for which devices have kernels of their own, against the reference device.

#include "devices/every_device.hpp"
#include "support/planar_scenes.hpp"

namespace conebeam::test {
namespace {

class PlanarFdk : public EveryDevice {
 protected:
  static Volume reference(const Scan& scan, const Grid& grid) {
    return fdk(scan, grid, plain_fdk({.device = "reference"}));
  }

  /// The largest error, as a part of the largest value.
  static double error_of(std::span<const float> voxels, std::span<const float> expected) {
    const auto [low, high] = std::ranges::minmax(expected);
    return difference(expected, voxels).largest / std::max({-low, high, 1e-30F});
  }

  static double allowed() { return GetParam().approximate() ? 2e-2 : 1e-4; }

  static std::vector<float> noise_for(const Geometry& geometry) {
    return Dice(1).values(geometry.view_count() * geometry.detector().pixels(), 0, 1);
  }
};

TEST_P(PlanarFdk, RandomGeometriesGridsAndPixels) {
  Dice dice(3);
  for (const Index slices : slice_counts) {
    const auto [geometry, grid] = planar_scene(dice, slices);
    const std::vector pixels = noise_for(geometry);
    const Scan scan{geometry, array_source(pixels, geometry.detector())};
    EXPECT_LE(error_of(run(scan, grid).volume.voxels, reference(scan, grid).voxels), allowed())
        << slices << " slices";
  }
}

TEST_P(PlanarFdk, AllOfTheFieldOfViewIsSummed) {
  const Geometry geometry = Geometry::circular(level_orbit(120, {70, 17}));
  const Scan scan = simulate({{ball({2, 1, 0}, 28, water)}}, geometry);
  const Grid grid{.size = {131, 90, 17}, .voxel = {0.8, 1, 1}, .center = {9, -4, 0}};
  static const Volume expected = fdk(scan, grid, {.device = "reference"});
  const Volume volume =
      fdk(scan, grid, {.precision = Precision::exact, .device = GetParam().device});
  EXPECT_EQ(expected(0, 0, 8), 0);
  EXPECT_LE(error_of(volume.voxels, expected.voxels), 1e-4);
}

TEST_P(PlanarFdk, ASlightTiltIsNotTakenAsLevel) {
  const Grid grid{.size = {30, 21, 64}};
  for (const double tilt : {0.0, 0.01}) {
    const Geometry geometry = Geometry::circular(level_orbit(12, {44, 64}, tilt));
    const std::vector pixels = noise_for(geometry);
    const Scan scan{geometry, array_source(pixels, geometry.detector())};
    const auto [volume, report] = run(scan, grid);
    EXPECT_LE(error_of(volume.voxels, reference(scan, grid).voxels), allowed()) << tilt;
    const std::string& kernel = report.devices.at(0).kernel;
    const bool chooses_planar =
        GetParam().device == "cpu" && !GetParam().kernel.ends_with("-general");
    if (tilt != 0 || chooses_planar) {
      EXPECT_EQ(kernel.find("planar") != std::string::npos, tilt == 0) << kernel;
    }
  }
}

TEST_P(PlanarFdk, ManyViewsInASmallBudget) {
  const Geometry geometry = Geometry::circular(level_orbit(270, {60, 100}));
  const std::vector pixels = noise_for(geometry);
  const Scan scan{geometry, array_source(pixels, geometry.detector())};
  const Grid grid{.size = {35, 19, 90}, .center = {1, 2, 0.4}};
  static const Volume expected = reference(scan, grid);
  EXPECT_LE(error_of(run(scan, grid).volume.voxels, expected.voxels), allowed());
  if (GetParam().device != "cpu") return;  // Others' least budgets are far more than this job.
  const auto [volume, report] = run(scan, grid, {.threads = 1, .memory = 1'200'000});
  EXPECT_LE(error_of(volume.voxels, expected.voxels), allowed());
}

TEST_P(PlanarFdk, AHotPixelSpoilsOnlyItsOwnSlices) {
  const Geometry geometry = Geometry::circular(level_orbit(40, {48, 64}));
  const Grid grid{.size = {27, 33, 64}};
  std::vector pixels = noise_for(geometry);
  const Volume clean = reference({geometry, array_source(pixels, geometry.detector())}, grid);
  const auto lower_half = std::span(clean.voxels).first(grid.voxels() / 2);
  for (const float heat : {300.0F, 1e4F, 1e9F}) {
    pixels[(17 * 64 + 20) * 48 + 25] = heat;
    const Scan scan{geometry, array_source(pixels, geometry.detector())};
    const Volume volume = run(scan, grid).volume;
    EXPECT_LE(error_of(volume.voxels, lower_half), allowed()) << heat;
    EXPECT_LE(error_of(volume.voxels, reference(scan, grid).voxels), allowed()) << heat;
  }
}

std::vector<Target> planar_targets() {
  std::vector<Target> targets = all_targets();
  std::erase_if(targets, [](const Target& target) { return target.device == "reference"; });
  return targets;
}

INSTANTIATE_TEST_SUITE_P(, PlanarFdk, testing::ValuesIn(planar_targets()), label_of);

}  // namespace
}  // namespace conebeam::test
