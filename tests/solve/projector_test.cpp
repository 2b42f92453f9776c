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
  const Grid grid{.size = {150, 140, 130}, .voxel = {0.56, 0.6, 0.64}};
  static const std::vector voxels = sampled(phantom, grid);
  CircularOrbit circle{even_angles(9, 360, 5), {48, 40}, {3.5, 4}, 200, 350};
  std::vector geometries{Geometry::circular(circle), helix(circle, 40), laminography(circle, 55)};
  circle.parallel = true;
  circle.pixel = {1.9, 2.1};
  geometries.push_back(Geometry::circular(circle));
  for (const Geometry& geometry : geometries) {
    const std::vector views = Projector(geometry, grid, {.device = GetParam()})(voxels);
    EXPECT_LT(relative_error(views, pixels_of(simulate(phantom, geometry))), 0.01);
  }
}

TEST_P(Projectors, AFanBeamCrossesOneSlice) {
  const Geometry geometry = Geometry::circular({{0}, {1, 1}, {1, 1}, 100, 200});
  const Grid grid{.size = {10, 3, 1}, .voxel = {2, 1, 1}};
  const std::vector views =
      Projector(geometry, grid, {.device = GetParam()})(std::vector(30, 0.5F));
  EXPECT_NEAR(views[0], 10, 1e-5);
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

INSTANTIATE_TEST_SUITE_P(, Projectors, testing::Values("reference", "cpu", "cuda:0"), kind_of);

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
