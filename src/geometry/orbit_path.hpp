#pragma once

#include "conebeam/orbit.hpp"

namespace conebeam {

/// Warns or refuses if the sources stray from a circle, or the detector has too few rows. In
/// laminography, it narrows the field to what the rows see. The geometry's rows must lie along the
/// source's motion.
void check_path(const Geometry& upright, Orbit& orbit);

}  // namespace conebeam
