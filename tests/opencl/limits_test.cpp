// Jobs that outgrow an OpenCL device's buffers and local memory, against the cpu device.

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <string>

#include "conebeam/devices.hpp"
#include "support/scenes.hpp"

namespace conebeam::test {
namespace {

class SmallOpenClDevice : public testing::Test {
 protected:
  /// PoCL then has buffers of 256 MiB, and tiles 8 voxels wide. Other drivers keep their limits.
  void SetUp() override {
    setenv("POCL_MEMORY_LIMIT", "1", 1);
    setenv("POCL_MAX_WORK_GROUP_SIZE", "64", 1);
    const std::vector<DeviceInfo> devices = list_devices().devices;
    if (std::ranges::count(devices, "opencl:0", &DeviceInfo::name) == 0) {
      GTEST_SKIP() << "this machine has no opencl:0";
    }
  }

  static void expect_as_on_the_cpu(Detector detector, Index views, const Grid& grid) {
    std::vector<float> pixels(views * detector.pixels());
    std::ranges::generate(
        pixels, [random = std::minstd_rand()]() mutable { return float(random()) * 0x1p-31F; });
    const Geometry geometry = Geometry::circular({.angles = even_angles(views, 360, 7),
                                                  .detector = detector,
                                                  .source_axis = 5e4,
                                                  .source_detector = 6e4});
    const auto on = [&](const char* device) {
      return fdk(pixels, geometry, grid,
                 plain_fdk({.precision = Precision::exact, .device = device}));
    };
    const Volume expected = on("cpu");
    EXPECT_LT(difference(on("opencl:0").voxels, expected.voxels).largest, 1e-4 * peak_of(expected));
  }
};

// A float holds these columns to only 10⁻³ of a pixel, so this tests the moved matrices too.
TEST_F(SmallOpenClDevice, RowsLongerThanLocalMemory) {
  for (const Index columns : {8000, 10000, 12000}) {
    expect_as_on_the_cpu({columns, 5}, 9, {{21, 13, 3}, {1, 1, 1}, {2500, 900, 0}});
  }
}

TEST_F(SmallOpenClDevice, ASlabLargerThanABuffer) {
  expect_as_on_the_cpu({200, 12}, 3, {{2040, 2040, 17}, {0.05, 0.05, 0.5}});
}

TEST_F(SmallOpenClDevice, ABatchLargerThanABuffer) {
  expect_as_on_the_cpu({1000, 1100}, 35, {{5, 5, 120}, {2, 2, 8}});
}

}  // namespace
}  // namespace conebeam::test
