#pragma once

// How a detector's rows lie with respect to the orbit.

#include "conebeam/orbit.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// Up to this roll, in degrees, filtering along rows errs by 0.4% at most, and keeps images sharp.
inline constexpr double max_filtered_roll = 5;

/// The same scan, with each image turned a quarter turn counter-clockwise. Throws InputError if the
/// detector is curved.
Scan turned(const Scan& scan);

/// Which ends of the rows are expected to lie in air. A displaced detector's short side is not.
struct OuterEnds {
  bool first = true;
  bool last = true;
};

OuterEnds outer_ends(const Geometry& geometry, const Orbit& orbit, Index view);

/// The ends that should lie in air in any of the views.
OuterEnds outer_ends(const Geometry& geometry, const Orbit& orbit);

/// The column onto which the field's center projects.
double axis_column_in(const View& view, const Orbit& orbit);

/// The columns that a displaced detector would need to see its whole field in every view. The ramp
/// filter spreads each row over all of them, and dropping the part beyond the short side would
/// leave a bright rim.
Range filtered_columns(const Geometry& geometry, const Orbit& orbit);

}  // namespace conebeam
