// The projector pair for parallel beams and for batches, against the reference device.

#include "device/planar.hpp"

#include "solve/scenes.hpp"
#include "support/planar_scenes.hpp"

namespace conebeam::test {
namespace {

Index pixels_in(const Geometry& geometry) {
  return geometry.view_count() * geometry.detector().pixels();
}

/// A fan or parallel beam in one slice. The source may be inside the grid.
PlanarScene flat_scene(Dice& dice) {
  const double pitch = dice.one_of({0.5, 1.0, 1.5, 4.0});
  const Detector detector{Index(70 / pitch) + dice.whole(0, 1), 1};
  const double source = dice.one_of({11, 40, 150, 150});
  return {Geometry::circular({.angles = even_angles(dice.whole(8, 20), dice.one_of({360, -220}),
                                                    dice.one_of({0.0, dice.between(0, 360)})),
                              .detector = detector,
                              .pixel = {pitch, 1},
                              .source_axis = source,
                              .source_detector = source + 60,
                              .parallel = dice.one_in(4),
                              .axis_column = detector.middle_column() * dice.one_of({1.0, 0.6})}),
          {.size = {dice.whole(1, 43), dice.whole(1, 43), 1},
           .voxel = {1, dice.one_of({1.0, 0.8}), dice.one_of({1.0, 0.1})},
           .center = {dice.between(-3, 3), dice.between(-3, 3), 0}}};
}

/// Results for a batch, in arrays that start as NaN.
struct Pair {
  Pair(const PlanarScene& scene, const ProjectorOptions& options, std::span<const float> x,
       std::span<const float> y)
      : forward(y.size(), std::nanf("")), adjoint(x.size(), std::nanf("")) {
    const Projector A(scene.geometry, scene.grid, options);
    const Index members = std::ssize(x) / scene.grid.voxels();
    A.forward(x, forward, members);
    A.adjoint(y, adjoint, members);
  }

  std::vector<float> forward;
  std::vector<float> adjoint;
};

class PlanarPair : public Projecting {
 protected:
  /// In both precisions, each member is as near to the reference, which takes one member at a time,
  /// as its own largest value allows.
  static void expect_reference(const PlanarScene& scene, std::span<const float> x,
                               std::span<const float> y, ProjectorOptions options = {}) {
    const Projector reference(scene.geometry, scene.grid, {.device = "reference"});
    const Index voxels = scene.grid.voxels();
    const Index pixels = pixels_in(scene.geometry);
    options.device = GetParam();
    options.precision = Precision::fast;
    const Pair fast(scene, options, x, y);
    options.precision = Precision::exact;
    const Pair exact(scene, options, x, y);
    const auto expect = [](const std::vector<float>& right, const std::vector<float>& all,
                           Index member, double allowed) {
      const auto own = std::span(all).subspan(member * right.size(), right.size());
      EXPECT_LE(difference(own, right).largest, allowed * std::ranges::max(right))
          << "member " << member;
    };
    for (Index k = 0; k < std::ssize(x) / voxels && !HasFailure(); ++k) {
      const std::vector forward = reference(x.subspan(k * voxels, voxels));
      const std::vector adjoint = reference.T(y.subspan(k * pixels, pixels));
      expect(forward, exact.forward, k, 1e-4);
      expect(adjoint, exact.adjoint, k, 1e-4);
      expect(forward, fast.forward, k, allowed_if_fast());
      expect(adjoint, fast.adjoint, k, allowed_if_fast());
    }
  }

  static void expect_reference(const PlanarScene& scene, Index members = 1,
                               const ProjectorOptions& options = {}) {
    expect_reference(scene, noise(members * scene.grid.voxels(), 1),
                     noise(members * pixels_in(scene.geometry), 2), options);
  }

  /// With both signs, a sum over the wrong entries cannot come out right.
  static void expect_transpose(const PlanarScene& scene, Index members) {
    for (const Precision precision : {Precision::fast, Precision::exact}) {
      const Projector A(scene.geometry, scene.grid, {.device = GetParam(), .precision = precision});
      const std::vector x = noise(members * scene.grid.voxels(), 1, -1);
      std::vector<float> y(members * pixels_in(scene.geometry));
      std::vector<float> back(x.size());
      A.forward(x, y, members);
      A.adjoint(y, back, members);
      EXPECT_NEAR(inner(x, back), inner(y, y),
                  (precision == Precision::fast ? allowed_if_fast() : 1e-4) * inner(y, y));
    }
  }

  /// Only a GPU uses halves.
  static double allowed_if_fast() { return GetParam().starts_with("cuda") ? 2e-3 : 1e-4; }
};

TEST_P(PlanarPair, ParallelBeamsMatchTheReference) {
  Dice dice(5);
  for (const Index slices : slice_counts) {
    SCOPED_TRACE(testing::Message() << slices << " slices");
    const PlanarScene scene = planar_scene(dice, slices);
    ASSERT_TRUE(as_planar({scene.grid, scene.geometry.detector(), scene.geometry.views()}));
    expect_reference(scene);
    expect_transpose(scene, 1);
  }
}

TEST_P(PlanarPair, ABatchOfSlicesIsItsMembers) {
  Dice dice(6);
  for (const Index members : slice_counts) {
    SCOPED_TRACE(testing::Message() << members << " members");
    const PlanarScene scene = flat_scene(dice);
    ASSERT_TRUE(is_2d({scene.grid, scene.geometry.detector(), scene.geometry.views()}));
    expect_reference(scene, members);
    expect_transpose(scene, members);
  }
}

TEST_P(PlanarPair, ABatchOfVolumesIsItsMembers) {
  const Geometry cone = Geometry::circular({even_angles(7), {20, 9}, {1.5, 1.5}, 100, 150});
  expect_reference({cone, {.size = {13, 11, 6}}}, 3);
  expect_reference({Geometry::circular(level_orbit(7, {20, 9})), {.size = {13, 11, 6}}}, 3);
  // This fan runs above the middle of its slice.
  const Geometry fan = Geometry::circular({even_angles(7), {20, 1}, {1.5, 1.5}, 100, 150});
  expect_reference({fan, {.size = {13, 11, 1}, .center = {0, 0, -0.3}}}, 9);
}

TEST_P(PlanarPair, ManyViewsAndColumns) {
  expect_reference({Geometry::circular(level_orbit(420, {9, 17})), {.size = {7, 9, 17}}});
  const Geometry wide = Geometry::circular({even_angles(5), {600, 1}, {1, 1}, 500, 750});
  expect_reference({wide, {.size = {19, 330, 1}}}, 17);
}

TEST_P(PlanarPair, MembersOfAnySizeKeepTheirDigits) {
  constexpr Index members = 40;
  const PlanarScene scene{Geometry::circular({even_angles(12), {50, 1}, {1.5, 1}, 100, 150}),
                          {.size = {31, 27, 1}}};
  std::vector x = noise(members * scene.grid.voxels(), 1);
  std::vector y = noise(members * pixels_in(scene.geometry), 2);
  for (std::vector<float>* values : {&x, &y}) {
    constexpr std::array scales{1e-6F, 1e6F, 0.0F, 1.0F, 1e-15F, 1e15F};
    const Index each = std::ssize(*values) / members;
    for (Index k = 0; k < members * each; ++k) (*values)[k] *= scales.at(k / each % scales.size());
    (*values)[3 * each + each / 2] = 1e9F;
  }
  expect_reference(scene, x, y);
}

TEST_P(PlanarPair, AHotValueSpoilsOnlyItsOwnSlices) {
  const PlanarScene scene{Geometry::circular(level_orbit(12, {40, 48})), {.size = {27, 31, 48}}};
  std::vector x = noise(scene.grid.voxels(), 1);
  std::vector y = noise(pixels_in(scene.geometry), 2);
  const Pair clean(scene, {.device = "reference"}, x, y);
  // Both are in the top of the volume, which the first rows see.
  x[(40 * 31 + 15) * 27 + 13] = 1e9F;
  y[(5 * 48 + 7) * 40 + 20] = 1e9F;
  expect_reference(scene, x, y);
  const Pair hot(scene, {.device = GetParam()}, x, y);
  EXPECT_LT(
      relative_error(std::span(hot.forward).last(24 * 40), std::span(clean.forward).last(24 * 40)),
      allowed_if_fast());
  EXPECT_LT(relative_error(std::span(hot.adjoint).first(x.size() / 2),
                           std::span(clean.adjoint).first(x.size() / 2)),
            allowed_if_fast());
}

TEST_P(PlanarPair, ASlightTiltIsNotTakenAsLevel) {
  const Grid grid{.size = {30, 21, 40}};
  for (const Geometry& geometry :
       {Geometry::circular(level_orbit(6, {44, 40}, 0.01)),
        laminography(level_orbit(6, {44, 40}), 0.01),
        Geometry::circular({even_angles(6), {44, 40}, {1, 1}, 1e5, 1e5 + 50})}) {
    EXPECT_FALSE(as_planar({grid, geometry.detector(), geometry.views()}));
    expect_reference({geometry, grid});
  }
}

TEST_P(PlanarPair, ASmallBudgetChangesNothing) {
  for (const double pitch : {1.0, 2.5}) {
    CircularOrbit orbit = level_orbit(40, {Index(60 / pitch), Index(70 / pitch)});
    orbit.pixel = {pitch, pitch};
    const Geometry fan =
        Geometry::circular({even_angles(40), {Index(80 / pitch), 1}, {1.5 * pitch, 1}, 200, 300});
    for (const Index bytes : {500'000, 2'000'000}) {
      SCOPED_TRACE(testing::Message() << "pitch " << pitch << ", " << bytes << " bytes");
      const ProjectorOptions small{.threads = 1, .device_memory = bytes, .memory = bytes};
      expect_reference({Geometry::circular(orbit), {.size = {40, 36, 70}}}, 1, small);
      expect_reference({fan, {.size = {40, 36, 1}}}, 70, small);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, PlanarPair, testing::Values("cpu", "standin:0", "cuda:0"), kind_of);

TEST(Batch, TheReferenceTakesOneToo) {
  Dice dice(1);
  const PlanarScene scene = flat_scene(dice);
  const std::vector x = noise(3 * scene.grid.voxels(), 1);
  const std::vector y = noise(3 * pixels_in(scene.geometry), 2);
  const Pair reference(scene, {.device = "reference"}, x, y);
  const Pair cpu(scene, {.device = "cpu"}, x, y);
  EXPECT_LT(relative_error(reference.forward, cpu.forward), 1e-5);
  EXPECT_LT(relative_error(reference.adjoint, cpu.adjoint), 1e-5);
}

TEST(Batch, AMemberThatExceedsTheBudgetIsTiled) {
  const PlanarScene scene{Geometry::circular({even_angles(2000), {40, 1}, {1.5, 1}, 100, 150}),
                          {.size = {9, 8, 1}}};
  const std::vector x = noise(2 * scene.grid.voxels(), 1);
  const std::vector y = noise(2 * pixels_in(scene.geometry), 2);
  const Pair whole(scene, {.device = "cpu"}, x, y);
  const Pair tiled(scene, {.device = "standin:0", .device_memory = 200'000}, x, y);
  EXPECT_LT(relative_error(tiled.forward, whole.forward), 1e-5);
  EXPECT_LT(relative_error(tiled.adjoint, whole.adjoint), 1e-5);
}

TEST(Batch, BothArraysMustHoldIt) {
  const Projector A(Geometry::circular(level_orbit(2, {3, 1})), {.size = {2, 2, 1}},
                    {.device = "cpu"});
  std::vector<float> x(2 * 4);
  std::vector<float> y(3 * 6);
  for (const Index batch : {-1, 0, 1, 2, 3}) EXPECT_THROW(A.forward(x, y, batch), InputError);
  A.adjoint(std::span(y).first(0), std::span(x).first(0), 0);
}

}  // namespace
}  // namespace conebeam::test
