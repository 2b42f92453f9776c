#pragma once

#include "conebeam/morphometry.hpp"
#include "morphometry/float_volume.hpp"

namespace conebeam::morphometry {

/// Removes the specks of material and the voids that are too small from the levels. Then it traces
/// the surface, and fills in all of the result that follows from it.
void trace_material(FloatVolume& levels, const Grid& grid, const MorphometryOptions& options,
                    const std::filesystem::path& scratch, Morphometry& result);

}  // namespace conebeam::morphometry
