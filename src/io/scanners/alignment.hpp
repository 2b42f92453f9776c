#pragma once

#include "conebeam/geometry.hpp"

namespace conebeam::scanners {

/// The misalignments of a turntable scanner, relative to the circular orbit that the options
/// describe. None of them moves the axis in the image, so the options can still be overridden or
/// calibrated.
struct Alignment {
  /// The images show the object as seen from the detector, and not from the source.
  bool seen_from_behind = false;
  /// How far the axis stands from the perpendicular from source to detector, in mm towards higher
  /// columns.
  double axis_offset = 0;
  /// The source's elevation, as seen from the origin, in degrees towards row 0.
  double elevation = 0;
  /// The detector's turns, in degrees, about its own vertical and horizontal through the image of
  /// the origin.
  double slant = 0;
  double lean = 0;

  /// Applies the misalignments to an orbit from Geometry::circular.
  [[nodiscard]] Geometry apply_to(const Geometry& orbit) const;
};

}  // namespace conebeam::scanners
