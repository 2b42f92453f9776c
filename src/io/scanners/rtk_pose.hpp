#pragma once

#include <array>

#include "conebeam/geometry.hpp"
#include "geometry/curved.hpp"
#include "geometry/linear_algebra.hpp"
#include "io/scanners/rtk_xml.hpp"

namespace conebeam::scanners {

/// The parameters of one view in RTK. The rotation axis is y, and at angle 0 the source is on +z.
struct RtkPose {
  double source_axis = 0;
  double source_detector = 0;  ///< 0 for a parallel beam.
  double gantry = 0;
  double out_of_plane = 0;
  double in_plane = 0;
  double source_x = 0;
  double source_y = 0;
  double detector_x = 0;
  double detector_y = 0;
  /// The radius of a cylindrical detector, or 0 for a flat one. It has the sign of
  /// `source_detector`. The cylinder runs along the gantry's y, and touches the flat detector where
  /// the gantry's x is 0, whatever the offsets.
  double radius = 0;

  /// From the gantry's frame to the world: Ry(gantry) · Rx(out_of_plane) · Rz(in_plane).
  [[nodiscard]] Vec3 to_world(Vec3 p) const {
    p = rotated(p, {0, 0, 1}, in_plane);
    p = rotated(p, {1, 0, 0}, out_of_plane);
    return rotated(p, {0, 1, 0}, gantry);
  }

  [[nodiscard]] View view(const PixelLattice& lattice) const {
    const bool parallel = source_detector == 0;
    const View flat{
        .source = to_world(parallel ? Vec3{0, 0, 1} : Vec3{source_x, source_y, source_axis}),
        .parallel = parallel,
        .first_pixel = to_world({lattice.origin.x + detector_x, lattice.origin.y + detector_y,
                                 parallel ? -source_axis : source_axis - source_detector}),
        .column_step = to_world(lattice.column_step),
        .row_step = to_world(lattice.row_step)};
    if (radius == 0) return flat;
    return bent(flat, std::abs(radius), -(lattice.origin.x + detector_x) / lattice.column_step.x);
  }

  /// What RTK writes as <Matrix>: from the world to (u, v) in mm.
  [[nodiscard]] std::array<LinearForm, 3> matrix() const {
    const Vec3 u = to_world({1, 0, 0});
    const Vec3 v = to_world({0, 1, 0});
    if (source_detector == 0) return {{{u, -detector_x}, {v, -detector_y}, {{}, 1}}};
    const LinearForm depth{to_world({0, 0, 1}), -source_axis};
    return {-source_detector * LinearForm{u, -source_x} + (source_x - detector_x) * depth,
            -source_detector * LinearForm{v, -source_y} + (source_y - detector_y) * depth, depth};
  }
};

}  // namespace conebeam::scanners
