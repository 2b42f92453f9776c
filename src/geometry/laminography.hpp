#pragma once

// Laminography. The source circles in a plane above or below the object, so that every ray crosses
// a plate that lies across the axis.

#include <optional>

#include "conebeam/orbit.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {

/// The mean angle in degrees by which the source lies above the detector's middle, if the scan is
/// laminography. A scan is an ordinary circle if its detector sees the source's own plane, however
/// it is tilted, or if its detector is parallel to the axis and only shifted a little along it.
std::optional<double> laminography_angle(const Geometry& geometry, const RotationAxis& axis);

/// Whether the axis is tilted so far that the object is taken to be flat, and not tall.
bool expects_plate(const Orbit& orbit);

/// The default grid's extent along the axis, in mm. Laminography does not measure a plate's
/// thickness. A quarter of the field's width holds most plates, and at 45 degrees a square detector
/// sees all of that height.
double default_height(const Orbit& orbit);

/// The position along the axis, from the orbit's centre, of the point that projects nearest to the
/// detector's middle.
double focal_height(const View& view, Detector detector, const Orbit& orbit);

/// Where a ray crosses the plane through the field's center, in mm along the source's motion. In
/// the opposite view, the same point of that plane has the opposite sign.
double place_on_plate(const View& view, double column, double row, const Orbit& orbit);

/// Finds the field's center, height and resolution, where the axis appears, and how far the
/// detector reaches on either side of it. The rows may lie in any direction. A cone beam's
/// angle becomes that of the ray to the field's center.
void measure_plate(const Geometry& geometry, Orbit& orbit);

/// The radius of the disc about the field's center that stays on the detector in every view. The
/// disc may leave a displaced detector on its short side.
double plate_radius(const Geometry& geometry, const Orbit& orbit);

}  // namespace conebeam
