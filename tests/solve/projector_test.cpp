#include "conebeam/projector.hpp"

#include <thread>

#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

struct Scene {
  Geometry geometry;
  Grid grid;
};

/// Even seeds are circles with a detector a little askew, and odd ones any poses at all: some with
/// the source inside the grid, or far away.
Scene random_scene(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto count = [&](double most) { return Index(between(1, most + 1)); };
  const auto direction = [&] { return unit({between(-1, 1), between(-1, 1), between(-1, 1)}); };
  Grid grid{.size = {count(45), count(45), count(45)},
            .voxel = {between(0.7, 1.5), between(0.7, 1.5), between(0.7, 2)},
            .center = between(0, 3) * direction()};
  const Detector detector{count(70), count(50)};
  const bool parallel = seed % 5 == 4;
  if (seed % 2 == 0) {
    const double pitch = between(0.5, 3);
    return {tilted(Geometry::circular({.angles = even_angles(seed % 4 == 0 ? 8 : 7),
                                       .detector = detector,
                                       .pixel = {pitch, between(0.5, 3)},
                                       .source_axis = 150,
                                       .source_detector = 250,
                                       .parallel = parallel,
                                       .axis_tilt = between(-12, 12)}),
                   between(-10, 10), between(-10, 10)),
            grid};
  }
  const Vec3 about = direction();
  for (Vec3& axis : grid.axes) axis = rotated(axis, about, 40);
  std::vector<View> views;
  for (const double distance : {5.0, 30.0, 80.0, 300.0, 1e6}) {
    const Vec3 outward = direction();
    const Vec3 across = unit(cross(outward, direction()));
    View view{.source = parallel ? outward : distance * outward,
              .parallel = parallel,
              .first_pixel = -10 * outward,
              .column_step = between(0.5, 2) * (across + 0.2 * direction()),
              .row_step = between(0.5, 2) * (cross(outward, across) + 0.2 * direction())};
    view.first_pixel = view.pixel(-detector.middle_column(), -detector.middle_row());
    views.push_back(view);
  }
  return {{detector, std::move(views)}, grid};
}

Index rays_of(const Geometry& geometry) {
  return geometry.view_count() * geometry.detector().pixels();
}

/// The exact line integrals of 5 × 5 rays in each pixel, averaged.
std::vector<float> pixel_means(const Phantom& phantom, const Geometry& geometry) {
  std::vector<float> means(rays_of(geometry));
  for (const double column : {-0.4, -0.2, 0.0, 0.2, 0.4}) {
    for (const double row : {-0.4, -0.2, 0.0, 0.2, 0.4}) {
      std::vector<View> views = geometry.views();
      for (View& view : views) view.first_pixel = view.pixel(column, row);
      const std::vector rays = pixels_of(simulate(phantom, {geometry.detector(), views}));
      std::ranges::transform(means, rays, means.begin(),
                             [](float sum, float ray) { return sum + ray / 25; });
    }
  }
  return means;
}

class Projectors : public Projecting {};

TEST_P(Projectors, TheAdjointIsTheTranspose) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const auto [geometry, grid] = random_scene(seed);
    const Projector A(geometry, grid, {.device = GetParam()});
    // With both signs, a sum over the wrong entries cannot come out right.
    const std::vector x = noise(grid.voxels(), seed, -1);
    const std::vector y = A(x);
    EXPECT_NEAR(inner(x, A.T(y)), inner(y, y), 1e-4 * inner(y, y)) << "seed " << seed;
    const std::vector u = noise(grid.voxels(), seed);
    const std::vector v = noise(rays_of(geometry), seed + 1);
    EXPECT_NEAR(inner(u, A.T(v)), inner(A(u), v), 1e-4 * inner(A(u), v)) << "seed " << seed;
  }
}

TEST_P(Projectors, BothDirectionsMatchTheReference) {
  for (unsigned seed = 100; seed < 160; ++seed) {
    const auto [geometry, grid] = random_scene(seed);
    const Projector A(geometry, grid, {.device = GetParam()});
    const Projector reference(geometry, grid, {.device = "reference"});
    const std::vector x = noise(grid.voxels(), seed);
    const std::vector y = noise(rays_of(geometry), seed);
    for (const auto& [own, right] : {std::pair{A(x), reference(x)}, {A.T(y), reference.T(y)}}) {
      EXPECT_LE(difference(own, right).largest, 1e-4 * std::ranges::max(right)) << "seed " << seed;
    }
  }
}

TEST_P(Projectors, AFinePhantomGivesItsAnalyticProjections) {
  const Phantom phantom = Phantom::asymmetric(40);
  const Grid grid{.size = {100, 94, 88}, .voxel = {0.84, 0.9, 0.95}};
  static const std::vector voxels = sampled(phantom, grid);
  CircularOrbit circle{even_angles(5, 360, 5), {48, 40}, {3.5, 4}, 200, 350};
  std::vector geometries{Geometry::circular(circle), helix(circle, 40), laminography(circle, 55)};
  circle.parallel = true;
  circle.pixel = {1.9, 2.1};
  geometries.push_back(Geometry::circular(circle));
  for (const Geometry& geometry : geometries) {
    const std::vector views = Projector(geometry, grid, {.device = GetParam()})(voxels);
    EXPECT_LT(relative_error(views, pixel_means(phantom, geometry)), 0.01);
  }
}

// Wherever it lies among the pixels, a voxel adds its volume over a pixel's area to each view.
TEST_P(Projectors, EveryFineVoxelCountsInFull) {
  for (const Vec3 voxel : {Vec3{2, 2, 0.3}, {0.45, 0.45, 2}, {1.7, 1.7, 1.7}, {0.02, 0.03, 0.01}}) {
    for (const bool parallel : {true, false}) {
      const double pitch = parallel ? 2 : 3;
      const Geometry geometry =
          Geometry::circular({even_angles(4), {18, 14}, {pitch, pitch}, 4000, 6000, parallel});
      const Grid grid{.size = {12, 10, 9}, .voxel = voxel, .center = {0.3, -0.2, 0.1}};
      const std::vector weights =
          Projector(geometry, grid, {.device = GetParam()}).T(std::vector(rays_of(geometry), 1.0F));
      const double expected = 4 * voxel.x * voxel.y * voxel.z / (2 * 2);
      const auto [least, most] = std::ranges::minmax(weights);
      EXPECT_NEAR(least, expected, 0.015 * expected) << voxel.x << " " << parallel;
      EXPECT_NEAR(most, expected, 0.015 * expected) << voxel.x << " " << parallel;
    }
  }
}

TEST_P(Projectors, AThinPlateBetweenTwoRaysIsSeen) {
  const Geometry geometry = Geometry::circular({{0}, {1, 2}, {1, 2.5}, 0, 0, true});
  const Grid grid{.size = {10, 1, 10}, .voxel = {1, 1, 0.5}};
  std::vector<float> volume(grid.voxels());
  std::fill_n(&volume[50], 10, 3.0F);  // From z = 0 to 0.5, a fifth of one row.
  const std::vector views = Projector(geometry, grid, {.device = GetParam()})(volume);
  EXPECT_NEAR(std::ranges::max(views), 30.0 / 5, 1e-4);
  EXPECT_NEAR(std::ranges::min(views), 0, 1e-4);
}

TEST_P(Projectors, AViewDoesNotDependOnTheOthers) {
  const Geometry geometry = Geometry::circular({even_angles(6), {30, 12}, {2, 2}, 100, 200});
  // The grid is so far off the axis that only the views from beyond the axis need more rays.
  const Grid grid{.size = {8, 8, 8}, .center = {14, 0, 0}};
  const std::vector x = noise(grid.voxels(), 1);
  std::vector<float> one_by_one;
  for (const View& view : geometry.views()) {
    const Projector A({geometry.detector(), {view}}, grid, {.device = GetParam()});
    std::ranges::copy(A(x), std::back_inserter(one_by_one));
  }
  EXPECT_LT(relative_error(one_by_one, Projector(geometry, grid, {.device = GetParam()})(x)), 1e-5);
}

TEST_P(Projectors, AFanBeamCrossesOneSlice) {
  const Geometry geometry = Geometry::circular({{0}, {1, 1}, {1, 1}, 100, 200});
  for (const double thickness : {1.0, 0.1}) {
    const Grid grid{.size = {10, 3, 1}, .voxel = {2, 1, thickness}};
    const std::vector views =
        Projector(geometry, grid, {.device = GetParam()})(std::vector(30, 0.5F));
    EXPECT_NEAR(views[0], 10, 1e-5);
  }
}

TEST_P(Projectors, ASmallBudgetChangesNothing) {
  const Geometry geometry = helix({even_angles(40, 720), {90, 60}, {1, 1}, 200, 300}, 60);
  const Grid grid{.size = {60, 56, 90}};
  const Projector whole(geometry, grid, {.device = GetParam()});
  const Projector split(geometry, grid,
                        {.device = GetParam(), .threads = 1, .device_memory = 900'000});
  const std::vector x = noise(grid.voxels(), 1);
  const std::vector y = whole(x);
  EXPECT_LT(relative_error(split(x), y), 1e-5);
  EXPECT_LT(relative_error(split.T(y), whole.T(y)), 1e-5);
}

TEST_P(Projectors, ASmallBudgetChangesNothingForFineVoxels) {
  const Geometry geometry = helix({even_angles(12, 720), {30, 16}, {3, 4}, 200, 300}, 40);
  const Grid grid{.size = {60, 56, 90}, .voxel = {1, 1, 0.7}};
  const Projector whole(geometry, grid, {.device = GetParam()});
  const Projector split(
      geometry, grid,
      {.device = GetParam(), .threads = 1, .device_memory = 500'000, .memory = 100'000});
  const std::vector x = noise(grid.voxels(), 1);
  const std::vector y = whole(x);
  EXPECT_LT(relative_error(split(x), y), 1e-5);
  EXPECT_LT(relative_error(split.T(y), whole.T(y)), 1e-5);
}

TEST_P(Projectors, TwoThreadsShareOne) {
  const auto [geometry, grid] = random_scene(2);
  const Projector A(geometry, grid, {.device = GetParam()});
  const std::vector x = noise(grid.voxels(), 1);
  std::vector<float> other;
  std::jthread thread([&] { other = A(x); });
  const std::vector own = A(x);
  thread.join();
  EXPECT_EQ(own, other);
}

INSTANTIATE_TEST_SUITE_P(, Projectors, testing::Values("reference", "cpu", "standin:0", "cuda:0"),
                         kind_of);

TEST(Projector, RefusesWhatItCannotServe) {
  const auto [geometry, grid] = random_scene(2);
  const Projector A(geometry, grid, {.device = "cpu", .progress = [](double) { return false; }});
  std::vector<float> both(grid.voxels() + rays_of(geometry));
  const std::span x = std::span(both).first(grid.voxels());
  const std::span y = std::span(both).last(rays_of(geometry));
  EXPECT_THROW(A.forward(x, y), Cancelled);
  EXPECT_THROW(A.forward(x.subspan(1), y), InputError);
  EXPECT_THROW(A.forward(x, std::span(both).first(y.size())), InputError);
  EXPECT_THROW(A.forward({x, {"cuda:7"}}, y), InputError);
}

}  // namespace
}  // namespace conebeam::test
