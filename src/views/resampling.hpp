#pragma once

#include <vector>

#include "conebeam/geometry.hpp"
#include "views/resampling_kernels.hpp"

namespace conebeam {

class StageChain;

/// For each view, where the pixels of a flat `target` lie on the `measured` detector, which may be
/// curved. Both must have the same sources.
std::vector<kernels::PixelMap> pixel_maps(const Geometry& measured, const Geometry& target);

/// Appends a stage that resamples the chain's views onto the flat detectors of `target`.
void append_resampling(StageChain& chain, Geometry target, kernels::BeyondColumns beyond);

}  // namespace conebeam
