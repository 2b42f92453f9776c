#pragma once

// The ramp filter must run along the source's motion, and devices filter along rows. These make
// the rows of any detector lie that way.

#include <functional>

#include "conebeam/orbit.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// Up to this roll, in degrees, filtering along rows errs by 0.4% at most, and keeps images sharp.
inline constexpr double max_filtered_roll = 5;

/// The same scan, with each image a quarter turn counter-clockwise.
Scan turned(const Scan& scan);

struct LevelledScan {
  Scan scan;                          ///< Line integrals.
  std::function<Index()> bad_pixels;  ///< Those mended so far, in the views that have been read.
};

/// The same scan, resampled bilinearly within each detector's plane so that its rows are level.
LevelledScan levelled(const Scan& scan, Vec3 axis);

}  // namespace conebeam
