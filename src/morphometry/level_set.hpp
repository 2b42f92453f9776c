#pragma once

// A level is a voxel's value less the threshold. The material's surface is where the level, taken
// as linear between neighbouring voxels, passes through 0. A level of NaN counts as background.

#include <algorithm>
#include <cmath>

namespace conebeam::morphometry {

inline bool is_material(float level) { return level >= 0; }

/// Where the surface crosses the line between two voxels, as a fraction of the way from the first.
/// It keeps clear of both, so that no two vertices of a mesh coincide.
inline float crossing(float from, float to) {
  const float fraction = from / (from - to);
  return std::isnan(fraction) ? 0.5F : std::clamp(fraction, 0.01F, 0.99F);
}

}  // namespace conebeam::morphometry
