#pragma once

// A slow drift bends the object into a shape that fits the views almost as well. But that shape has
// negative values, streaks in the air and an uneven inside, which real objects lack. Removing those
// from a reconstruction lets the drift show in its reprojection.

#include <span>

#include "conebeam/types.hpp"

namespace conebeam::alignment {

/// Sets to zero the negative values of square slices, and all that lies in their corners.
void keep_positive_discs(std::span<float> volume, Index width);

/// Makes square slices more nearly piecewise constant, with clean air. It applies total-variation
/// denoising, and then fades values that are far below the typical one.
void flatten(std::span<float> volume, Index width);

/// The bytes that flatten() needs beside the volume.
Index bytes_to_flatten(Index width, Index slices);

}  // namespace conebeam::alignment
