// Back-projection alone, against a direct sum.

#include <random>

#include "devices/every_device.hpp"

namespace conebeam::test {
namespace {

class Prefiltered : public EveryDevice {
 protected:
  static double allowed(const Volume& expected) {
    return (GetParam().approximate() ? 1e-2 : 1e-4) * peak_of(expected);
  }

  /// Interpolation is written as a tent about every pixel.
  static Volume direct_sum(std::span<const ProjectionMatrix> matrices, Detector detector,
                           std::span<const float> pixels, const Grid& grid) {
    const auto tent = [](double distance) { return std::max(0.0, 1 - std::abs(distance)); };
    Volume volume{grid, {}};
    for (Index voxel = 0; voxel < grid.voxels(); ++voxel) {
      const auto [line, x] = std::div(voxel, grid.size[0]);
      const auto [z, y] = std::div(line, grid.size[1]);
      const Vec3 point = grid.position({double(x), double(y), double(z)});
      double sum = 0;
      for (const float* pixel = pixels.data(); const auto& [column, row, depth] : matrices) {
        const double w = depth(point);
        for (Index v = 0; v < detector.rows; ++v, pixel += detector.columns) {
          const double weight = tent(row(point) / w - double(v)) / (w * w);
          for (Index u = 0; weight > 0 && u < detector.columns; ++u) {
            sum += weight * tent(column(point) / w - double(u)) * pixel[u];
          }
        }
      }
      volume.voxels.push_back(float(sum));
    }
    return volume;
  }
};

// FDK would turn, level or refuse each of these, and the grid overhangs every edge of the image.
TEST_P(Prefiltered, AnyViewsAddTheirSamplesOverTheSquareOfTheirDepths) {
  struct Case {
    Index views;
    double roll;
    double rise;
    bool parallel;
  };
  const Grid grid{{23, 18, 21}, {1, 1.1, 0.9}, {1, -2, 0.5}};
  const Detector detector{20, 17};  // As wide as its transform is long.
  std::mt19937 random(3);
  for (const auto [views, roll, rise, parallel] :
       {Case{1, 0, 0, false}, {7, 80, 0, false}, {9, 20, 3, false}, {5, 1, 0, true}}) {
    std::vector<View> poses = Geometry::circular({.angles = even_angles(views, 250),
                                                  .detector = detector,
                                                  .pixel = {1.2, 1.2},
                                                  .source_axis = 400,
                                                  .source_detector = 600,
                                                  .parallel = parallel,
                                                  .axis_column = 5,
                                                  .axis_tilt = roll})
                                  .views();
    std::vector<ProjectionMatrix> matrices;
    for (Index k = 0; k < views; ++k) {
      poses[k].source.z += rise * double(k);
      poses[k].scale = (k % 2 == 0 ? 0.01 : -0.01) * (1 + 0.1 * double(k));
      matrices.push_back(poses[k].matrix());
    }
    std::vector<float> pixels(views * detector.pixels());
    for (float& pixel : pixels) pixel = float(random() % 1000) / 1000;

    const Scan scan{Geometry::from_matrices(detector, matrices), array_source(pixels, detector)};
    const auto [volume, report] = run(scan, grid, {.prefiltered = true});
    const Volume expected = direct_sum(matrices, detector, pixels, grid);
    ASSERT_GT(peak_of(expected), 0);
    EXPECT_LT(difference(volume.voxels, expected.voxels).largest, allowed(expected)) << views;
    EXPECT_TRUE(report.warnings.empty());
  }
}

TEST_P(Prefiltered, PrefilterIsTheOtherHalfOfFdk) {
  const Grid grid{{20, 20, 6}, {2, 2, 2}};
  // A short scan, a displaced detector, whose rows grow, and one on its side.
  for (const auto& [arc, axis_column, roll] :
       {std::array{220.0, 31.5, 0.0}, {360.0, 12.0, 0.0}, {360.0, 31.5, 90.0}}) {
    const Scan scan =
        simulate(Phantom::asymmetric(15), Geometry::circular({.angles = even_angles(40, arc),
                                                              .detector = {64, 56},
                                                              .source_axis = 400,
                                                              .source_detector = 600,
                                                              .axis_column = axis_column,
                                                              .axis_tilt = roll}));
    const Volume expected =
        fdk(scan, grid, plain_fdk({.filter = Filter::hann, .device = "reference"}));
    const Volume volume = run(prefilter(scan, Filter::hann), grid, {.prefiltered = true}).volume;
    EXPECT_LT(difference(volume.voxels, expected.voxels).largest, allowed(expected)) << axis_column;
  }
}

INSTANTIATE_TEST_SUITE_P(, Prefiltered, testing::ValuesIn(all_targets()), label_of);

}  // namespace
}  // namespace conebeam::test
