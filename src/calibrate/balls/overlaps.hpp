#pragma once

// Separates shadows that overlap, as those of a regular lattice of balls all do in some views.

#include "calibrate/balls/matching.hpp"

namespace conebeam::balls {

/// Fits each group of overlapping shadows as a whole. The view must put the balls within about
/// their radius of their shadows, apart from a shift of all together of up to `widest_shift`
/// pixels.
std::vector<Match> separate_overlaps(const Image& image, const View& view,
                                     std::span<const Ball> balls, double widest_shift);

}  // namespace conebeam::balls
