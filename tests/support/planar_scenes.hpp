#pragma once

// Parallel beams with level rows, in which every slice has the same weights.

#include "support/dice.hpp"

namespace conebeam::test {

struct PlanarScene {
  Geometry geometry;
  Grid grid;
};

/// Its rays may be dense or sparse, its rows flipped or of another pitch than the slices, its
/// detector offset, its arc short, and each view shifted. The grid may overhang the detector.
inline PlanarScene planar_scene(Dice& dice, Index slices) {
  const double pitch = dice.one_of({1.0, 1.0, 0.3, 0.7, 1.6, 3.1});
  const double row_pitch = dice.one_of({1.0, 1.0, 0.45, 0.9, 2.3});
  const auto pixels = [&](double mm, double each) {
    return std::max<Index>(Index(mm / each * dice.between(0.7, 1.3)), 1);
  };
  const Detector detector{pixels(45, pitch) + 8, pixels(double(slices), row_pitch)};
  const double arc = dice.one_of({180, -180, 360, -230});
  const bool offset = arc == 360 && dice.one_in(2);
  std::vector<View> views =
      Geometry::circular(
          {.angles = even_angles(dice.whole(8, 24), arc, dice.one_of({0.0, dice.between(0, 360)})),
           .detector = detector,
           .pixel = {pitch, row_pitch},
           .parallel = true,
           .axis_column = detector.middle_column() * (offset ? 0.5 : 1) + dice.between(-1, 1),
           .axis_tilt = dice.one_of({0.0, 180.0})})
          .views();
  if (dice.one_in(2)) {
    for (View& view : views) {
      view.first_pixel = view.pixel(dice.between(-1, 1), dice.between(-2, 2));
    }
  }
  Grid grid{.size = {dice.whole(1, 43), dice.whole(1, 43), slices},
            .voxel = {1, dice.one_of({1.0, 0.8}), 1},
            .center = {dice.between(-5, 5), dice.between(-5, 5), dice.one_of({0.0, 0.3})}};
  const double turn = dice.one_of({0.0, dice.between(0, 360)});
  for (Vec3& axis : grid.axes) axis = rotated(axis, {0, 0, 1}, turn);
  if (dice.one_in(3)) grid.axes[2] = -grid.axes[2];
  return {{detector, std::move(views)}, grid};
}

/// On either side of the sizes of vectors and of tiles.
inline constexpr Index slice_counts[]{1,  2,  3,  7,  8,  9,  15, 17,  24,
                                      31, 33, 40, 47, 56, 64, 65, 100, 130};

/// A plain half turn, with a row for each slice.
inline CircularOrbit level_orbit(Index views, Detector detector, double tilt = 0) {
  return {.angles = even_angles(views, 180, 1),
          .detector = detector,
          .parallel = true,
          .axis_tilt = tilt};
}

}  // namespace conebeam::test
