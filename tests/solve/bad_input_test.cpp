// Objects that reach outside the grid, and values that no detector should give.

#include <gmock/gmock.h>

#include "conebeam/iterate.hpp"
#include "device/device_group.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

const std::array every_solver{SolverOptions{Method::sirt, 40}, SolverOptions{Method::sart, 6},
                              SolverOptions{Method::cgls, 12}, SolverOptions{Method::tv},
                              SolverOptions{}};

/// Its field of view is 48 mm wide and 24 mm high.
const CircularOrbit small_field{even_angles(32), {24, 12}, {3, 3}, 200, 300};
const Grid whole_field{.size = {24, 24, 12}, .voxel = {2, 2, 2}};

/// The mean of a ring about the z axis in one slice, in units of water.
double ring_mean(const Volume& volume, Index z, double inner_radius, double outer_radius) {
  double sum = 0;
  double count = 0;
  for (Index k = 0; k < volume.grid.slice_voxels(); ++k) {
    const auto [y, x] = std::div(k, volume.grid.size[0]);
    const Vec3 point = volume.grid.position({double(x), double(y), double(z)});
    const double radius = std::hypot(point.x, point.y);
    if (radius < inner_radius || radius >= outer_radius) continue;
    sum += volume(x, y, z);
    ++count;
  }
  return sum / count / water;
}

Solution from_arrays(std::span<const float> y, const Geometry& geometry, const Grid& grid,
                     const SolverOptions& solver) {
  Volume volume{grid, std::vector<float>(grid.voxels())};
  SolverReport report = iterate(y, geometry, grid, volume.voxels, solver, {.device = "cpu"});
  return {std::move(volume), std::move(report)};
}

TEST(LargeObject, LeavesNoBrightRimOrEnd) {
  CircularOrbit two_turns = small_field;
  two_turns.angles = even_angles(64, 720);
  for (const Geometry& geometry : {Geometry::circular(small_field), helix(two_turns, 24)}) {
    for (const double radius : {18, 34}) {
      const Phantom rod{{{{1, -1, 0}, {radius, 0.95 * radius, 4000}, water}}};
      const std::vector y = pixels_of(simulate(rod, geometry, {.photons = 1e5}));
      for (const SolverOptions& solver : every_solver) {
        SCOPED_TRACE(testing::Message() << geometry.view_count() << " views, radius " << radius
                                        << ", method " << int(chosen_method(solver)));
        // Arrays are solved as a scan is in this case, so this tests both.
        const auto [volume, report] = from_arrays(y, geometry, whole_field, solver);
        EXPECT_GT(report.grid.size[2], whole_field.size[2]);
        const double rim = std::min(radius - 5, 24.0);
        // Few rays cross the outermost slices, which may be faint but must not be bright.
        for (const Index z : {0, 11}) EXPECT_LT(ring_mean(volume, z, 0, rim), 1.08) << z;
        for (const Index z : {1, 6, 10}) {
          EXPECT_NEAR(ring_mean(volume, z, 0, 8), 1, 0.08) << z;
          EXPECT_NEAR(ring_mean(volume, z, rim - 3, rim), 1, 0.06) << z;
        }
      }
    }
  }
}

TEST(LargeObject, ASliverOutsideTheGridIsFound) {
  const Geometry geometry = Geometry::circular(small_field);
  for (const Vec3 radii : {Vec3{27, 27, 9}, Vec3{18, 18, 26}}) {
    const std::vector y = pixels_of(simulate({{{{}, radii, water}}}, geometry));
    const auto [volume, report] = from_arrays(y, geometry, whole_field, {Method::sart, 6});
    EXPECT_GT(report.grid.voxels(), whole_field.voxels());
    EXPECT_LT(std::ranges::max(volume.voxels), 1.3 * water);
  }
}

TEST(LargeObject, ARegionOfAnArrayIsRight) {
  const Geometry geometry = Geometry::circular(small_field);
  const std::vector y = pixels_of(simulate({{{{}, {18, 17, 9}, water}}}, geometry));
  const Grid region{.size = {8, 8, 2}, .voxel = {2, 2, 2}};
  EXPECT_NEAR(ring_mean(from_arrays(y, geometry, region, {}).volume, 0, 0, 20), 1, 0.03);
  EXPECT_THAT([&] { from_arrays(y, geometry, region, {.start = Start::given}); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("reaches outside the grid")));
}

TEST(LargeObject, AVolumeThatFillsTheGridIsSolvedOnIt) {
  const Geometry geometry = Geometry::circular(small_field);
  const std::vector y =
      Projector(geometry, whole_field, {.device = "cpu"})(noise(whole_field.voxels(), 1));
  for (const bool confine : {false, true}) {
    const SolverOptions solver{.method = Method::cgls, .confine = confine};
    const SolverReport report = from_arrays(y, geometry, whole_field, solver).report;
    EXPECT_EQ(report.grid.size, whole_field.size);
    EXPECT_EQ(report.warnings.size(), confine ? 0U : 1U);
  }
}

const Phantom small_ball{{{{1, -1, 0}, {18, 17, 9}, water}}};

TEST(BadValues, AreMendedInAnArray) {
  const Geometry geometry = Geometry::circular(small_field);
  std::vector y = pixels_of(simulate(small_ball, geometry, {.photons = 1e5}));
  Index spoilt = 0;
  for (std::size_t k = 5; k < y.size(); k += 101)
    y[k] = std::array{NAN, INFINITY, -INFINITY}[spoilt++ % 3];
  for (const SolverOptions& solver : every_solver) {
    const auto [volume, report] = from_arrays(y, geometry, whole_field, solver);
    EXPECT_NEAR(ring_mean(volume, 6, 0, 10), 1, 0.04) << int(report.method);
    EXPECT_EQ(report.bad_pixels, spoilt);
    EXPECT_EQ(report.warnings.size(), 1U);
  }
  std::ranges::fill(y, NAN);
  EXPECT_THROW(from_arrays(y, geometry, whole_field, {}), InputError);
}

TEST(BadValues, DeadPixelsAndStarvedRaysLeaveTheRestRight) {
  constexpr float photons = 2000;
  Phantom with_metal = small_ball;
  with_metal.ellipsoids.push_back(ball({12, 0, 0}, 3, 2));  // Next to no photon gets through it.
  const Geometry geometry = Geometry::circular(small_field);
  std::vector counts = pixels_of(simulate(with_metal, geometry, {.photons = photons}));
  for (float& value : counts) value = std::floor(photons * std::exp(-value) + 0.25F);
  for (std::size_t k = 7; k < counts.size(); k += 97)
    counts[k] = std::array{0.0F, -3.0F, NAN, INFINITY}[k % 4];
  for (Index view = 0; view < geometry.view_count(); ++view) counts[(view * 12 + 6) * 24 + 9] = 0;
  const Scan scan{geometry, source_over(counts, geometry.detector()), Exposure{{photons}}};
  for (const SolverOptions& solver : every_solver) {
    const auto [volume, report] = iterate(scan, whole_field, solver, {.device = "cpu"});
    EXPECT_TRUE(std::isfinite(inner(volume.voxels, volume.voxels)));
    EXPECT_NEAR(blob_at(volume, {-6, 0, 0}, 7).mean, water, 0.25 * water) << int(report.method);
    // No ray measures how dense the metal is, but it must show.
    EXPECT_GT(blob_at(volume, {12, 0, 0}, 2).mean, 2 * water) << int(report.method);
  }
}

TEST(BadValues, AnOverflowIsNamed) {
  const Geometry geometry = Geometry::circular(small_field);
  const std::vector y = pixels_of(simulate(small_ball, geometry));
  std::vector<float> x(whole_field.voxels(), 1e38F);
  EXPECT_THAT(
      [&] {
        iterate(y, geometry, whole_field, x, {.method = Method::cgls, .start = Start::given},
                {.device = "cpu"});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("too large for float32")));
}

class ArraysOnACard : public Projecting {};

TEST_P(ArraysOnACard, AreMendedAndEnclosedAsOnTheHost) {
  const Geometry geometry = Geometry::circular(small_field);
  const DeviceGroup card(GetParam(), {"projectors"});
  const Queues queues = card.queues();
  for (const double height : {9, 4000}) {
    std::vector y = pixels_of(simulate({{{{}, {18, 17, height}, water}}}, geometry));
    y[150] = NAN;
    const SolverOptions solver{Method::sart, 3};
    std::vector<float> x(whole_field.voxels());
    const QueueArray<float> views(*queues.front(), y);
    const QueueArray<float> volume(*queues.front(), x);
    const Place place{GetParam()};
    const SolverReport report = iterate({{views.get(), y.size()}, place}, geometry, whole_field,
                                        {{volume.get(), x.size()}, place}, solver);
    queues.front()->copy(volume.get(), std::ssize(x), x.data());
    EXPECT_EQ(report.bad_pixels, 1);
    EXPECT_EQ(report.device, GetParam());
    EXPECT_LT(relative_error(x, from_arrays(y, geometry, whole_field, solver).volume.voxels), 1e-3);
  }
}

INSTANTIATE_TEST_SUITE_P(, ArraysOnACard, testing::Values("standin:0", "cuda:0"), kind_of);

}  // namespace
}  // namespace conebeam::test
