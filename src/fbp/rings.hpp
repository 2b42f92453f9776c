#pragma once

#include <span>
#include <vector>

namespace conebeam {

/// Each pixel's own error, from a row's line integrals averaged over the views. Turning blurs the
/// object in that average, so what stands out over one or two columns is taken to be the detector.
std::vector<float> steady_errors(std::span<const float> mean);

}  // namespace conebeam
