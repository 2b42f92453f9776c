#pragma once

#include <vector>

#include "conebeam/geometry.hpp"
#include "views/levelling_kernels.hpp"

namespace conebeam {

/// For each view, where the pixels of a level detector lie on the rolled one in the same plane.
std::vector<kernels::LevelMap> level_maps(const Geometry& rolled, const Geometry& level);

}  // namespace conebeam
