// The field of view, against its definition applied to each point and every view.

#include "geometry/field_of_view.hpp"

#include <gtest/gtest.h>

#include "support/dice.hpp"

namespace conebeam::test {
namespace {

/// The widest gap, in degrees, among the directions from which rays cross a point.
double widest_gap_at(const Geometry& geometry, Vec3 point) {
  const Detector detector = geometry.detector();
  std::vector<double> directions;
  for (const View& view : geometry.views()) {
    const ProjectionMatrix matrix = view.matrix();
    const double column = matrix.column(point) / matrix.depth(point) - detector.middle_column();
    const double row = matrix.row(point) / matrix.depth(point) - detector.middle_row();
    if (2 * std::abs(column) > double(detector.columns)) continue;
    if (2 * std::abs(row) > double(detector.rows)) continue;
    const Vec3 way = view.parallel ? view.source : point - view.source;
    directions.push_back(std::fmod(degrees(std::atan2(way.y, way.x)) + 360, 180));
  }
  if (directions.empty()) return 180;
  std::ranges::sort(directions);
  double widest = directions.front() + 180 - directions.back();
  for (std::size_t k = 1; k < directions.size(); ++k) {
    widest = std::max(widest, directions[k] - directions[k - 1]);
  }
  return widest;
}

/// A whole, short or offset scan with a cone of up to 35°, or a parallel beam.
Geometry complete_scan(Dice& dice) {
  const bool parallel = dice.one_in(4);
  const double arc = dice.one_of({360.0, -360.0, parallel ? 180.0 : 225.0});
  const double shift = std::abs(arc) == 360 && dice.one_in(2) ? dice.between(-35, 35) : 0;
  return Geometry::circular({.angles = even_angles(dice.whole(180, 400), arc, dice.between(0, 360)),
                             .detector = {100, dice.whole(30, 100)},
                             .source_axis = dice.between(100, 140),
                             .source_detector = dice.between(160, 400),
                             .parallel = parallel,
                             .axis_column = 49.5 + shift + dice.between(-2, 2),
                             .axis_tilt = dice.one_of({0.0, dice.between(-1, 1)})});
}

TEST(FieldOfView, FollowsItsDefinitionForAnyScanAndGrid) {
  Dice dice(1);
  for (int trial = 0; trial < 30; ++trial) {
    const Geometry geometry = complete_scan(dice);
    const Orbit orbit = analyse_orbit(geometry);
    const FieldOfView field(geometry, orbit);
    const double side = 2.4 * orbit.field_radius / 17;
    const Grid grid{{17, 17, 17}, {side, side, side}, dice.vector(-3, 3), dice.grid(1).axes};
    Index kept = 0;
    for (Index line = 0; line < Index{17} * 17; ++line) {
      const Index y = line % 17;
      const Index z = line / 17;
      const Range run = field.runs(grid, z)[y];
      kept += run.size();
      for (Index x = 0; x < 17; ++x) {
        // A voxel is judged only if it stays on one side when it is moved by a pixel.
        const Vec3 point = grid.position({double(x), double(y), double(z)});
        const bool inside = x >= run.begin && x < run.end;
        const Vec3 nudge{unit({point.x, point.y, 0}).x, unit({point.x, point.y, 0}).y,
                         point.z > 0 ? 1.0 : -1.0};
        const double gap =
            widest_gap_at(geometry, point + (inside ? -1 : 1) * orbit.resolution * nudge);
        ASSERT_TRUE(inside ? gap < 25 : gap > 12)
            << "trial " << trial << ", voxel " << x << " " << y << " " << z << ", gap " << gap;
      }
    }
    EXPECT_GT(kept, 100) << trial;
    EXPECT_LT(kept, grid.voxels()) << trial;
  }
}

TEST(FieldOfView, HoldsAllThatEveryViewSeesEvenIfTheyAreFew) {
  const Geometry geometry = Geometry::circular(bench_orbit(even_angles(12)));
  const Orbit orbit = analyse_orbit(geometry);
  const FieldOfView field(geometry, orbit);
  EXPECT_TRUE(field.contains(Grid{.size = {85, 85, 21}}));
  EXPECT_FALSE(field.contains(Grid{.size = {120, 120, 1}}));
  EXPECT_FALSE(field.contains(Grid{.size = {1, 1, 35}}));
}

}  // namespace
}  // namespace conebeam::test
