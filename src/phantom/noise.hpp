#pragma once

#include <cstdint>
#include <span>

#include "conebeam/phantom.hpp"

namespace conebeam {

/// Adds Poisson noise to line integrals: p becomes ln(N₀ / N), where the count N has the mean N₀
/// exp(−p). `first_pixel` is the index of the first value within the whole scan.
void add_noise(std::span<float> line_integrals, const Noise& noise, std::uint64_t first_pixel);

}  // namespace conebeam
