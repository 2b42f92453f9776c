// Binning, against means that the test takes itself.

#include <random>

#include "conebeam/calibration.hpp"
#include "devices/every_device.hpp"

namespace conebeam::test {
namespace {

/// Counts from a detector whose pixels each have their own flat and dark.
struct Counts {
  explicit Counts(Geometry poses)
      : geometry(std::move(poses)), pixels(pixels_of(simulate(object, geometry))) {
    const Index size = geometry.detector().pixels();
    exposure.dark.clear();
    for (Index k = 0; k < size; ++k) {
      exposure.dark.push_back(float(400 + k * 7 % 50));
      exposure.flat.push_back(float(9000 + k * 13 % 900));
    }
    for (Index k = 0; k < std::ssize(pixels); ++k) {
      const float dark = exposure.dark[k % size];
      pixels[k] = dark + (exposure.flat[k % size] - dark) * std::exp(-pixels[k]);
    }
  }

  /// Gives some pixels of one row the same reading in every view.
  void stick(Index row, Range columns, float reading, bool in_flats_too) {
    const Detector detector = geometry.detector();
    for (Index at = row * detector.columns + columns.begin;
         at < row * detector.columns + columns.end; ++at) {
      for (Index k = at; k < std::ssize(pixels); k += detector.pixels()) pixels[k] = reading;
      if (in_flats_too) exposure.flat[at] = exposure.dark[at] = reading;
    }
  }

  [[nodiscard]] Scan scan() const {
    return {geometry, array_source(pixels, geometry.detector()), exposure};
  }

  static inline const Phantom object{{ball({4, -3, 0}, 25, water), ball({12, 5, 0}, 4, water)}};
  Geometry geometry;
  std::vector<float> pixels;
  Exposure exposure;
};

class Bins : public EveryDevice {
 protected:
  static Geometry geometry() {
    CircularOrbit orbit = bench_orbit(even_angles(60));
    orbit.detector = {161, 13};
    return Geometry::circular(orbit);
  }

  static Result from_bins(const Counts& counts, const Corrections& corrections = {}) {
    return run(binned(counts.scan(), 2, 2), grid, {.corrections = corrections});
  }

  static double change_by(const Counts& spoiled, const Corrections& corrections = {}) {
    return difference(from_bins(spoiled, corrections).volume.voxels,
                      from_bins(Counts(geometry()), corrections).volume.voxels)
               .largest /
           water;
  }

  static inline const Grid grid{{70, 70, 3}, {1, 1, 1}};
};

TEST_P(Bins, ABinIsTheRatioOfItsMeanSignals) {
  const Counts counts(geometry());
  const Scan by_stage = binned(counts.scan(), 3, 2);
  const auto [columns, rows] = by_stage.geometry.detector();
  ASSERT_EQ(by_stage.geometry.detector(), (Detector{53, 6}));
  std::vector<float> integrals;
  for (Index k = 0; k < 60 * rows * columns; ++k) {
    double signal = 0;
    double beam = 0;
    for (Index part = 0; part < 6; ++part) {
      const Index at = (k / columns % rows * 2 + part / 3) * 161 + k % columns * 3 + part % 3;
      signal += counts.pixels[k / columns / rows * 161 * 13 + at] - counts.exposure.dark[at];
      beam += counts.exposure.flat[at] - counts.exposure.dark[at];
    }
    integrals.push_back(float(-std::log(signal / beam)));
  }
  const Scan by_hand{by_stage.geometry, array_source(integrals, {columns, rows})};
  const double tolerance = (GetParam().approximate() ? 5e-3 : 1e-4) * water;
  const Volume expected = run(by_hand, grid).volume;
  EXPECT_LT(difference(run(by_stage, grid).volume.voxels, expected.voxels).largest, tolerance);
  // A scan that is read through its source bins on the host.
  const Scan on_host = every_nth_view(by_stage, 1);
  EXPECT_LT(difference(run(on_host, grid).volume.voxels, expected.voxels).largest, tolerance);
}

TEST_P(Bins, ADeadPixelIsMendedAndCountedFirst) {
  for (const bool in_flats_too : {true, false}) {
    Counts counts(geometry());
    counts.stick(6, {70, 71}, 0, in_flats_too);
    EXPECT_LT(change_by(counts), 0.01);
    EXPECT_EQ(from_bins(counts).report.bad_pixels, 60);
  }
}

TEST_P(Bins, APixelThatReadsItsDarkLevelIsMended) {
  Counts counts(geometry());
  counts.stick(6, {70, 72}, 400, false);
  EXPECT_LT(change_by(counts), 0.02);
}

TEST_P(Bins, PixelsThatCountedNoPhotonStayInTheirBins) {
  Counts counts(geometry());
  std::mt19937 random(1);
  constexpr float photons = 5;
  const std::vector<float> exact = pixels_of(simulate(Counts::object, counts.geometry));
  for (std::size_t k = 0; k < exact.size(); ++k) {
    counts.pixels[k] = float(std::poisson_distribution<int>(photons * std::exp(-exact[k]))(random));
  }
  counts.exposure = {{photons}};
  const Volume volume = run(binned(counts.scan(), 4, 12), {{41, 41, 1}, {1, 1, 1}}).volume;
  // Were all zeros left out, this would be a quarter too low.
  EXPECT_NEAR(blob_at(volume, {-4, -6, 0}, 13).mean, water, 0.08 * water);
}

TEST_P(Bins, ADeadRowIsLeftOutOfItsBins) {
  Counts counts(geometry());
  counts.stick(6, {0, 161}, 0, true);
  EXPECT_LT(change_by(counts), 0.1);  // Each of those bins is now seen half a row higher.
}

TEST_P(Bins, AStuckPixelIsFoundBeforeItIsBinned) {
  Counts counts(geometry());
  counts.stick(6, {70, 71}, 6000, false);
  EXPECT_GT(change_by(counts), 0.3);
  EXPECT_LT(change_by(counts, {.outliers = true}), 0.01);
}

TEST_P(Bins, AStuckPixelAmongLineIntegralsIsFoundToo) {
  Counts integrals(geometry());
  integrals.pixels = pixels_of(simulate(Counts::object, integrals.geometry));
  const auto volume = [&] {
    const Scan scan{integrals.geometry, integrals.scan().projections};
    return run(binned(scan, 2, 2), grid, {.corrections = {.outliers = true}}).volume.voxels;
  };
  const std::vector<float> clean = volume();
  integrals.stick(6, {70, 71}, 2, false);
  EXPECT_LT(difference(volume(), clean).largest, 0.01 * water);
}

TEST_P(Bins, ADetectorOnItsSideIsBinnedAlike) {
  std::vector<View> views = geometry().views();
  for (View& view : views) std::swap(view.column_step, view.row_step);
  const Counts counts({{13, 161}, views});
  const Scan scan = binned(counts.scan(), 2, 3);
  EXPECT_LT(
      difference(run(scan, grid).volume.voxels, run(every_nth_view(scan, 1), grid).volume.voxels)
          .largest,
      (GetParam().approximate() ? 5e-3 : 1e-4) * water);
}

INSTANTIATE_TEST_SUITE_P(, Bins, testing::ValuesIn(each_device()), label_of);

}  // namespace
}  // namespace conebeam::test
