#pragma once

#include "calibrate/balls/bundle.hpp"

namespace conebeam::balls {

/// Finds the balls that cast the shadows, and an orbit that fits them. It returns no balls unless
/// the shadows move roughly as the nominal orbit predicts.
///
/// Over a short arc, the errors of the nominal geometry do little more than displace the balls. So
/// the search starts on a short arc, which grows as the bundle adjustment corrects those errors.
/// Shadows are never tracked from one view to the next, so they may cross, vanish and return.
Bundle triangulate(const OrbitModel& nominal, const Shadows& shadows);

}  // namespace conebeam::balls
