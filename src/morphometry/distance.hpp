#pragma once

#include "morphometry/float_volume.hpp"

namespace conebeam::morphometry {

/// Replaces each level by the voxel's distance to the surface in mm, which is 0 in the background.
/// The volume's own faces are no surface. `spare` is a volume of the same size to work in.
void to_distances(FloatVolume& levels, FloatVolume& spare, Vec3 voxel);

}  // namespace conebeam::morphometry
