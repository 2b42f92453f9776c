// The statistical solver and TV's default weight, against analytic phantoms.

#include "conebeam/iterate.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

const Grid section{.size = {56, 56, 6}};
const Phantom body{{{{0, 0, 0}, {25, 22, 200}, 2 * water},
                    {{8, 5, 0}, {6, 4, 200}, water},
                    {{-10, -4, 0}, {4, 7, 200}, -water},
                    {{2, -12, 0}, {1.5, 1.5, 200}, 2 * water}}};

Geometry slice_orbit(Index views, double arc = 360) {
  return Geometry::circular({.angles = even_angles(views, arc),
                             .detector = {60, 6},
                             .pixel = {1.5, 1.5},
                             .source_axis = 400,
                             .source_detector = 600});
}

double error_of(const Volume& volume) {
  static const std::vector truth = sampled(body, section);
  return difference(volume.voxels, truth).rms / hounsfield_unit;
}

class Mbir : public Projecting {
 protected:
  static Solution solve(const Scan& scan, const SolverOptions& solver = {}) {
    return iterate(scan, section, solver, {.device = GetParam()});
  }
};

TEST_P(Mbir, UntunedItIsNearTheBestTvAndStopsByItself) {
  for (const auto& [views, photons] : {std::pair{90, 300.0}, {90, 3e4}, {20, 1e4}}) {
    SCOPED_TRACE(photons);
    const Scan scan = simulate(body, slice_orbit(views), {.photons = photons});
    const auto [volume, report] = solve(scan);
    const Solution tv = solve(scan, {.method = Method::tv, .nonnegative = true});
    double best = error_of(tv.volume);
    for (const double factor : {0.5, 2.0}) {
      const SolverOptions other{.method = Method::tv,
                                .tv_weight = factor * tv.report.weight.value(),
                                .nonnegative = true};
      best = std::min(best, error_of(solve(scan, other).volume));
    }
    // Flat regions with sharp edges are what TV is best at.
    EXPECT_LT(error_of(volume), 1.25 * best);
    EXPECT_LT(error_of(tv.volume), 1.25 * best);
    EXPECT_EQ(report.method, Method::mbir);
    EXPECT_TRUE(report.converged);
    EXPECT_NEAR(std::log(report.photons.value() / photons), 0, 0.4);
  }
}

TEST_P(Mbir, TheUnitOfTheValuesDoesNotMatter) {
  const Scan scan = simulate(body, slice_orbit(60), {.photons = 2000});
  const Volume expected = solve(scan).volume;
  for (const float scale : {1e-4F, 1e3F}) {
    std::vector pixels = pixels_of(scan);
    for (float& pixel : pixels) pixel *= scale;
    Volume volume = iterate({scan.geometry, array_source(pixels, scan.geometry.detector())},
                            section, {}, {.device = GetParam(), .force = true})
                        .volume;
    for (float& voxel : volume.voxels) voxel /= scale;
    EXPECT_LT(relative_error(volume.voxels, expected.voxels), 3e-3) << scale;
  }
}

TEST_P(Mbir, StrengthSmoothsAndPhotonsReplaceTheMeasurement) {
  const Scan scan = simulate(body, slice_orbit(60), {.photons = 500});
  const auto roughness = [&](const SolverOptions& solver) {
    const std::vector voxels = solve(scan, solver).volume.voxels;
    return difference(std::span(voxels).subspan(1), voxels).rms;
  };
  const double usual = roughness({});
  EXPECT_GT(roughness({.strength = 0.2}), 1.1 * usual);
  EXPECT_LT(roughness({.strength = 5}), 0.9 * usual);
  EXPECT_NEAR(roughness({.photons = 500}), usual, 0.03 * usual);
  EXPECT_GT(roughness({.photons = 5e4}), 1.1 * usual);
}

// Without noise the prior is at its weakest, and subsets that disagree could grow streaks.
TEST_P(Mbir, ExactRaysGiveASharpImageHoweverLongItRuns) {
  const Scan scan = simulate(body, slice_orbit(180));
  const double plain = error_of(fdk(scan, section, {.device = "cpu"}));
  EXPECT_LT(error_of(solve(scan).volume), plain);
  const auto [volume, report] = solve(scan, {.iterations = 60});
  EXPECT_EQ(report.residuals.size(), 60U);
  EXPECT_LT(error_of(volume), plain);
}

TEST_P(Mbir, ItStartsFromZeroWhereFdkIsInDoubt) {
  EXPECT_EQ(solve(simulate(body, slice_orbit(30), {.photons = 1e4})).report.start, Start::fdk);
  const Scan arc = simulate(body, slice_orbit(60, 140), {.photons = 1e4});
  const auto [volume, report] = solve(arc);
  EXPECT_EQ(report.start, Start::zero);
  EXPECT_LT(error_of(volume), 0.5 * error_of(fdk(arc, section, {.device = "cpu", .force = true})));
}

TEST_P(Mbir, ValuesThatAreClearlyNegativeAreKept) {
  const Phantom change{{ball({9, 0, 0}, 7, water), ball({-9.5, 2.5, 0.5}, 2.5, -water)}};
  const Scan scan = simulate(change, slice_orbit(60), {.photons = 1e5});
  const auto [volume, report] = iterate(scan, section, {}, {.device = GetParam(), .force = true});
  EXPECT_FALSE(report.nonnegative);
  EXPECT_NEAR(volume(18, 30, 3), -water, 0.2 * water);
}

// Nearly every ray is of air, and the object is in few of the slices.
TEST_P(Mbir, ASmallObjectKeepsItsValueWhereverItIs) {
  const Geometry geometry = Geometry::circular({even_angles(24), {40, 66}, {1.5, 1.5}, 400, 600});
  const Grid tall{.size = {32, 32, 62}};
  const Scan scan = simulate({{ball({-7.5, 0.5, 23.5}, 4, water)}}, geometry, {.photons = 1e5});
  for (const Method method : {Method::mbir, Method::tv}) {
    const auto [volume, report] =
        iterate(scan, tall, {.method = method, .confine = true}, {.device = GetParam()});
    EXPECT_NEAR(volume(8, 16, 54), water, 0.1 * water) << int(method);
    EXPECT_GT(report.weight.value(), 0);
  }
}

TEST_P(Mbir, AnEmptyScanGivesZeros) {
  const Geometry geometry = slice_orbit(20);
  const std::vector<float> zeros(20 * geometry.detector().pixels());
  const Volume volume = iterate({geometry, array_source(zeros, geometry.detector())}, section, {},
                                {.device = GetParam(), .force = true})
                            .volume;
  EXPECT_EQ(std::ranges::count(volume.voxels, 0.0F), section.voxels());
}

INSTANTIATE_TEST_SUITE_P(, Mbir, testing::Values("cpu", "cuda:0"), kind_of);

}  // namespace
}  // namespace conebeam::test
