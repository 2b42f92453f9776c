#pragma once

#include "fbp/weights.hpp"

namespace conebeam {

/// Shares each line among the views of a circular orbit that measure it, for any angles and any
/// positions of the detector. The geometry is that of the measured views, with their rows along the
/// source's motion.
RayShare circular_shares(const Geometry& upright, const Orbit& orbit);

}  // namespace conebeam
