// Phase retrieval. The fringes are made in space, by the transport-of-intensity equation with an
// analytic Laplacian, so they share no Fourier transform with their cure.

#include <gmock/gmock.h>

#include "conebeam/iterate.hpp"
#include "devices/every_device.hpp"

namespace conebeam::test {
namespace {

constexpr double energy = 20;             // keV
constexpr double wavelength = 6.1992e-8;  // mm
constexpr double delta_over_beta = 500;

/// A scan of two Gaussian blobs, whose projections are Gaussians too. The beam is so narrow that a
/// cone only magnifies them. Lengths are in mm.
struct FringedScan {
  explicit FringedScan(const CircularOrbit& orbit, double propagation)
      : geometry(Geometry::circular(orbit)) {
    const double magnification = orbit.parallel ? 1 : orbit.source_detector / orbit.source_axis;
    const double strength =
        wavelength * propagation / magnification * delta_over_beta / (4 * std::numbers::pi);
    for (const View& view : geometry.views()) {
      for (Index k = 0; k < orbit.detector.pixels(); ++k) {
        const auto [row, column] = std::div(k, orbit.detector.columns);
        const Vec3 pixel = view.pixel(double(column), double(row));
        const Vec3 ray = unit(view.ray(double(column), double(row)));
        double p = 0;
        double laplacian = 0;
        Vec3 gradient;
        for (const auto& [centre, sigma] : {std::pair{Vec3{0.012, -0.008, 0.004}, 0.008},
                                            std::pair{Vec3{-0.015, 0.01, -0.006}, 0.005}}) {
          const Vec3 miss = (pixel - centre) - dot(pixel - centre, ray) * ray;
          const double squared = dot(miss, miss) / (sigma * sigma);
          const double own = 0.1 * std::exp(-squared / 2);
          p += own;
          gradient = gradient - own / (sigma * sigma) * miss;
          laplacian += own * (squared - 2) / (sigma * sigma);
        }
        contact.push_back(float(p));
        // I = (1 − strength ∇²) exp(−p)
        fringed.push_back(
            float(1000 * std::exp(-p) * (1 - strength * (dot(gradient, gradient) - laplacian))));
      }
    }
  }

  [[nodiscard]] Scan scan() const {
    return {geometry, array_source(fringed, geometry.detector()), Exposure{{1000}}};
  }
  [[nodiscard]] Scan without_fringes() const {
    return {geometry, array_source(contact, geometry.detector())};
  }

  Geometry geometry;
  std::vector<float> contact;
  std::vector<float> fringed;
};

const CircularOrbit synchrotron{.angles = even_angles(35, 180),
                                .detector = {61, 56},
                                .pixel = {0.002, 0.0015},
                                .parallel = true};

/// It magnifies four times.
const CircularOrbit microscope{even_angles(35), {61, 56}, {0.008, 0.006}, 20, 80};

Corrections retrieval(std::optional<double> propagation) {
  Corrections corrections{.by_name = {{"paganin", delta_over_beta}, {"energy", energy}}};
  if (propagation) corrections.by_name["propagation"] = *propagation;
  return corrections;
}

class PhaseRetrieval : public EveryDevice {
 protected:
  /// The largest error against the scan with no fringes, relative to the volume's peak.
  static double error_of(const FringedScan& scan, const FdkOptions& options) {
    const Volume expected = run(scan.without_fringes(), grid).volume;
    return difference(run(scan.scan(), grid, options).volume.voxels, expected.voxels).largest /
           peak_of(expected);
  }

  static inline const Grid grid{{36, 36, 40}, {0.002, 0.002, 0.001}};
};

TEST_P(PhaseRetrieval, AParallelBeamLosesItsFringes) {
  const FringedScan scan(synchrotron, 15);
  EXPECT_GT(error_of(scan, {}), 1);
  EXPECT_LT(error_of(scan, {.corrections = retrieval(15)}), 0.005);
}

TEST_P(PhaseRetrieval, AConeBeamHasItsDistanceAndMagnificationFromItsGeometry) {
  const FringedScan scan(microscope, 60);
  EXPECT_GT(error_of(scan, {}), 1);
  EXPECT_LT(error_of(scan, {.corrections = retrieval({})}), 0.005);
}

TEST_P(PhaseRetrieval, AVirtualDetectorTakesTheRealDistance) {
  FringedScan scan(microscope, 60);
  scan.geometry = Geometry::circular({microscope.angles, {61, 56}, {0.002, 0.0015}, 20, 20.00001});
  EXPECT_THROW(error_of(scan, {.corrections = retrieval({})}), InputError);
  EXPECT_LT(error_of(scan, {.corrections = retrieval(60)}), 0.005);
}

TEST_P(PhaseRetrieval, NoisyViewsGiveTheSameSlicesInAnySlab) {
  FringedScan scan(synchrotron, 0.5);
  for (std::size_t k = 0; k < scan.fringed.size(); ++k) scan.fringed[k] += float(k * k % 97) - 48;
  FdkOptions options{.corrections = retrieval(0.5), .device = GetParam().device};
  options.precision = Precision::exact;
  const Volume whole = fdk(scan.scan(), grid, options);
  Volume pieced{grid, std::vector<float>(grid.voxels())};
  for (const Range slices : {Range{0, 17}, {17, 18}, {18, 40}}) {
    options.slices = slices;
    Fdk(scan.scan(), grid, options).run(pieced.voxels);
  }
  EXPECT_LT(difference(pieced.voxels, whole.voxels).largest, 1e-4 * peak_of(whole));
}

TEST_P(PhaseRetrieval, ADeadRowDoesNotBrightenThoseAroundIt) {
  FringedScan scan(synchrotron, 15);
  const FdkOptions options{.corrections = retrieval(15)};
  const Volume whole = run(scan.scan(), grid, options).volume;
  for (Index view = 0; view < 35; ++view) std::fill_n(&scan.fringed[(view * 56 + 25) * 61], 61, 0);
  EXPECT_LT(difference(run(scan.scan(), grid, options).volume.voxels, whole.voxels).largest,
            0.01 * peak_of(whole));
}

INSTANTIATE_TEST_SUITE_P(, PhaseRetrieval, testing::ValuesIn(each_device()), label_of);

TEST(PhaseRetrievalOnTheHost, LineIntegralsForASolverLoseTheirFringes) {
  const FringedScan scan(synchrotron, 15);
  EXPECT_LT(difference(line_integrals(scan.scan(), retrieval(15)), scan.contact).largest, 2e-4);
}

TEST(PhaseRetrievalOnTheHost, AWeakFilterLeavesNoRipplesBehindADenseEdge) {
  const Geometry geometry = Geometry::circular(synchrotron);
  std::vector<float> step(35 * 56 * 61);
  for (std::size_t k = 0; k < step.size(); ++k) step[k] = k % 61 >= 30 ? 7 : 0;
  const std::vector<float> smoothed =
      line_integrals({geometry, array_source(step, geometry.detector())}, retrieval(0.4));
  for (Index x = 1; x < 61; ++x) {
    EXPECT_GT(smoothed[x], smoothed[x - 1] - 1e-3) << x;
    EXPECT_LT(smoothed[x], 7.001) << x;
  }
}

TEST(PhaseRetrievalOnTheHost, WhatIsMissingOrAbsurdIsNamed) {
  const FringedScan scan(synchrotron, 15);
  const auto expect_refusal = [&](const OptionsByName& options, const char* words) {
    EXPECT_THAT([&] { line_integrals(scan.scan(), {.by_name = options}); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(words)));
  };
  expect_refusal({{"paganin", 500}, {"propagation", 15}}, "needs --energy");
  expect_refusal({{"paganin", 500}, {"energy", 20}}, "needs --propagation");
  expect_refusal({{"paganin", 500}, {"energy", 20}, {"propagation", 15000}}, "are in mm");
  expect_refusal({{"paganin", 500}, {"energy", -1}}, "--energy: must be above 0");
  expect_refusal({{"pagannin", 500}}, "'pagannin' is not a correction");
}

}  // namespace
}  // namespace conebeam::test
