#pragma once

#include <vector>

#include "device/ray_pass.hpp"

namespace conebeam::cuda {

/// Extends as many passes as possible to all of the grid's planes, which the faster kernels
/// require.
///
/// The outer rays of a wide fan may step along an axis while their source is beside the grid, and
/// so lies among its planes. If those rays, continued behind the source, would pass well clear of
/// the grid, then the planes behind the source add nothing, and need not be left out.
std::vector<RayPass> with_all_planes(std::vector<RayPass> passes, const Projection& part);

}  // namespace conebeam::cuda
