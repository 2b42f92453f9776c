#pragma once

// Checks an estimate of scatter against the data that it was made for.

#include <span>

#include "physics/find_scatter.hpp"
#include "physics/reduced_views.hpp"

namespace conebeam::physics {

/// `plain` is the body before the scatter is subtracted, and `corrected` is the body afterwards.
ScatterEvidence scatter_evidence(std::span<const RaySignals> rays, const Volume& plain,
                                 const Volume& corrected);

}  // namespace conebeam::physics
