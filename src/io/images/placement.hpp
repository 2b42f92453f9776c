#pragma once

// What readers and writers share about the axes of a grid.

#include <algorithm>
#include <array>
#include <cmath>

#include "conebeam/types.hpp"

namespace conebeam::images {

using Axes = std::array<Vec3, 3>;

/// Makes the axes unit vectors and the spacing positive, without moving any voxel. An axis whose
/// length differs from 1 only by rounding is left alone.
inline void normalise_axes(Vec3& spacing, Axes& axes) {
  std::array lengths{spacing.x, spacing.y, spacing.z};
  for (int a = 0; a < 3; ++a) {
    const double length = norm(axes[a]);
    const double factor = std::copysign(std::abs(length - 1) > 1e-5 ? length : 1, lengths[a]);
    if (!std::isnormal(factor)) continue;
    lengths[a] *= factor;
    axes[a] = axes[a] / factor;
  }
  spacing = {lengths[0], lengths[1], lengths[2]};
}

/// The greatest cosine between two of these unit vectors. It is 0 if they are perpendicular.
inline double shear_of(const Axes& axes) {
  const auto& [x, y, z] = axes;
  return std::max({std::abs(dot(x, y)), std::abs(dot(y, z)), std::abs(dot(z, x))});
}

}  // namespace conebeam::images
