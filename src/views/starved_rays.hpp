#pragma once

#include "conebeam/scan.hpp"

namespace conebeam {

/// A pixel that gets no photons has no line integral, so it is interpolated like a dead pixel.
/// Behind dense metal, that would erase the metal itself. If a sample of the views has such pixels,
/// this lowers the scan's dark image slightly, so that they count as the darkest rays. Pixels that
/// get no signal in any of the sampled views stay dead.
Scan with_starved_rays_darkest(Scan scan);

}  // namespace conebeam
