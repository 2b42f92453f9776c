// A card's planar kernels against the reference. The inputs are noise, which shows any wrong
// weight.

#include <limits>

#include "device/device_group.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

/// Of the signal's root mean square. The rounding of values and weights gives about 3 × 10⁻⁴.
constexpr double error_of_halves = 5e-4;

Geometry parallel_beam(std::vector<double> angles, Detector detector) {
  return Geometry::circular({.angles = std::move(angles),
                             .detector = detector,
                             .parallel = true,
                             .axis_column = detector.middle_column() + 1.3});
}

class SmallPlanarFdk : public Projecting {
 protected:
  /// Runs each of the card's planar kernels, and expects the report to name `used`, if it is given.
  static void expect_reference(const Geometry& geometry, const std::vector<float>& pixels,
                               const Grid& grid, const std::string& used = "") {
    const Scan scan{geometry, array_source(std::span(pixels), geometry.detector())};
    const Volume expected = fdk(scan, grid, plain_fdk({.device = "reference"}));
    const std::vector<DeviceInfo> devices = list_devices().devices;
    for (const auto& kernel : std::ranges::find(devices, GetParam(), &DeviceInfo::name)->kernels) {
      if (!kernel.ends_with("planar-half")) continue;
      std::vector<float> voxels(grid.voxels());
      ArraySink sink(voxels);
      const Report report =
          Fdk(scan, grid, plain_fdk({.device = GetParam(), .kernel = kernel})).run(sink);
      EXPECT_EQ(report.devices.front().kernel, used.empty() ? kernel : used);
      EXPECT_LT(relative_error(voxels, expected.voxels), error_of_halves) << kernel;
    }
  }
};

// Each size of voxel has its own tiles or number of windows. The slices take a deep launch and a
// shallow one, and run past the detector's ends.
TEST_P(SmallPlanarFdk, VoxelsOfAnySize) {
  const Geometry geometry = parallel_beam(even_angles(21, 180), {40, 90});
  for (const double voxel : {0.4, 1.025, 1.4, 2.5, 7.0}) {
    SCOPED_TRACE(voxel);
    expect_reference(geometry, noise(21 * 40 * 90, 1),
                     {{29, 19, 135}, {voxel, voxel, 0.7}, {3, -2, 0.2}});
  }
}

TEST_P(SmallPlanarFdk, AWholeBatchAndARest) {
  expect_reference(parallel_beam(even_angles(1007, 180), {24, 6}), noise(1007 * 24 * 6, 2),
                   {{13, 9, 6}});
}

TEST_P(SmallPlanarFdk, AWildPixelLeavesTheBatchToFloats) {
  std::vector<float> pixels = noise(300 * 24 * 6, 3);
  pixels[(280 * 6 + 2) * 24 + 11] = 1e9F;
  expect_reference(parallel_beam(even_angles(300, 180), {24, 6}), pixels, {{13, 9, 6}}, "direct");
}

INSTANTIATE_TEST_SUITE_P(, SmallPlanarFdk, testing::Values("cuda:0"), kind_of);

/// The problems here have just over the 2²⁴ samples from which a card uses halves.
class SmallPlanarPair : public Projecting {
 protected:
  static Index voxels_of(const PlanarProjection& problem) {
    return problem.part.grid.slice_voxels() * problem.slices;
  }
  static Index pixels_of(const PlanarProjection& problem) {
    return std::ssize(problem.part.views) * problem.rows * problem.part.detector.columns;
  }

  static std::vector<float> apply(const std::string& device, const PlanarProjection& problem,
                                  bool forward, const std::vector<float>& input) {
    const DeviceGroup group(device, {});
    const Queues queues = group.queues();
    Queue& queue = *queues.front();
    const std::vector<float> zeros(forward ? pixels_of(problem) : voxels_of(problem));
    const QueueArray<float> in(queue, input);
    const QueueArray<float> out(queue, zeros);
    forward ? queue.project_planar(problem, in.get(), out.get())
            : queue.project_back_planar(problem, in.get(), out.get());
    return out.read(std::ssize(zeros));
  }

  static void expect_reference(const Geometry& geometry, const Grid& grid, Index scratch_bytes) {
    const PlanarProjection problem =
        as_planar({grid, geometry.detector(), geometry.views(), scratch_bytes}).value();
    const std::vector<float> x = noise(voxels_of(problem), 1, -1);
    const std::vector<float> y = noise(pixels_of(problem), 2, -1);
    const std::vector<float> forward = apply(GetParam(), problem, true, x);
    const std::vector<float> back = apply(GetParam(), problem, false, y);
    EXPECT_LT(relative_error(forward, apply("reference", problem, true, x)), error_of_halves);
    EXPECT_LT(relative_error(back, apply("reference", problem, false, y)), error_of_halves);
    EXPECT_NEAR(inner(forward, y), inner(x, back),
                1e-5 * std::sqrt(inner(forward, forward) * inner(y, y)));
    EXPECT_EQ(forward, apply(GetParam(), problem, true, x));
    EXPECT_EQ(back, apply(GetParam(), problem, false, y));
  }

  /// Each member of a batch of fan beams must be as accurate as it would be alone.
  static void expect_members(const auto& change) {
    constexpr Index members = 67;
    const Geometry fan = Geometry::circular(
        {.angles = even_angles(75), .detector = {91, 1}, .source_axis = 45, .source_detector = 70});
    const PlanarProjection batch =
        as_batch({{{41, 30, 1}}, fan.detector(), fan.views(), Index{1} << 26}, members, 75 * 91);
    for (const bool forward : {true, false}) {
      std::vector<float> input = noise(forward ? voxels_of(batch) : pixels_of(batch), 3, -1);
      const auto member = [](std::vector<float>& all, Index k) {
        return std::span(all).subspan(k * (all.size() / members), all.size() / members);
      };
      for (Index k = 0; k < members; ++k) change(member(input, k), k);
      std::vector<float> found = apply(GetParam(), batch, forward, input);
      std::vector<float> expected = apply("reference", batch, forward, input);
      for (Index k = 0; k < members; ++k) {
        // Medians pass over the few results that a wild value reaches.
        const auto median = [](std::vector<double> values) {
          std::ranges::sort(values);
          return values[values.size() / 2];
        };
        std::vector<double> errors;
        std::vector<double> sizes;
        for (std::size_t i = 0; i < member(found, k).size(); ++i) {
          const float right = member(expected, k)[i];
          if (!std::isfinite(right)) continue;
          const double error = std::abs(member(found, k)[i] - right);
          errors.push_back(std::isnan(error) ? std::numeric_limits<double>::infinity() : error);
          sizes.push_back(std::abs(right));
        }
        EXPECT_LE(median(errors), error_of_halves * median(sizes)) << forward << ", " << k;
      }
    }
  }
};

TEST_P(SmallPlanarPair, CloseViews) {
  expect_reference(parallel_beam(even_angles(62, 31, 30), {75, 70}), {{53, 38, 70}}, 1 << 26);
}

// The rows fall between the slices, and the memory holds few steps.
TEST_P(SmallPlanarPair, ScatteredViewsThroughFineVoxels) {
  expect_reference(parallel_beam(even_angles(60, 60 * 137.5), {50, 60}),
                   {{67, 101, 99}, {0.6, 0.45, 0.55}, {2, -3, 0.3}}, 400'000);
}

TEST_P(SmallPlanarPair, CoarseVoxels) {
  expect_reference(parallel_beam(even_angles(80, 180), {130, 67}), {{25, 18, 21}, {4.1, 5.3, 3.3}},
                   1 << 26);
}

TEST_P(SmallPlanarPair, MembersOfAnyMagnitude) {
  expect_members([](std::span<float> values, Index k) {
    for (float& value : values) value *= k == 5 ? 0 : std::pow(10.0F, float(k * 7 % 31 - 15));
  });
}

TEST_P(SmallPlanarPair, AWildValueStaysOnItsRays) {
  for (const float wild : {1e15F, std::numeric_limits<float>::quiet_NaN()}) {
    expect_members([&](std::span<float> values, Index k) {
      if (k == 9) values[500] = wild;
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, SmallPlanarPair, testing::Values("cuda:0"), kind_of);

}  // namespace
}  // namespace conebeam::test
