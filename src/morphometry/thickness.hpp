#pragma once

#include "conebeam/morphometry.hpp"
#include "morphometry/medial_balls.hpp"

namespace conebeam::morphometry {

/// Gives each voxel of material its local thickness: the diameter of the largest ball that holds it
/// (Hildebrand and Rüegsegger, J. Microsc. 185, 67, 1997). Its statistics go into the result.
void find_thickness(const FloatVolume& distances, const MedialBalls& balls, Vec3 voxel,
                    const std::optional<VolumeTarget>& map, Morphometry& result);

/// The slices of floats that each of its threads takes.
Index thickness_slices(Size3 size);

}  // namespace conebeam::morphometry
