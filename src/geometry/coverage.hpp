#pragma once

#include "conebeam/orbit.hpp"

namespace conebeam {

/// Sets the arc, the coverage and the field radius of a fitted orbit, and adds a warning or a
/// refusal if rays are missing. The geometry's rows must lie along the source's motion.
void check_coverage(const Geometry& upright, Orbit& orbit);

}  // namespace conebeam
