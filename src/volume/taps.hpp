#pragma once

#include "conebeam/grid.hpp"
#include "device/slabs.hpp"

namespace conebeam {

/// The furthest that a window may reach, in voxels.
inline constexpr int widest_reach = 4096;

/// Returns the taps of a Gaussian with σ in mm along each axis, cut off at 4σ. Throws InputError,
/// naming `option`, if 4σ exceeds `widest_reach`.
Convolution gaussian_taps(Vec3 sigma, const Grid& grid, const char* option);

}  // namespace conebeam
