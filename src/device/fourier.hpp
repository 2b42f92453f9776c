#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "conebeam/types.hpp"

namespace conebeam {

/// The shortest Fourier transform that holds `values` samples and that every device supports. The
/// supported lengths are 2ⁿ, 3 · 2ⁿ and 5 · 2ⁿ, from 16 up.
constexpr Index transform_length(Index values) {
  const auto needed = std::size_t(std::max<Index>(values, 16));
  const auto multiple_of = [&](std::size_t odd) {
    return odd * std::bit_ceil((needed + odd - 1) / odd);
  };
  return Index(std::min({multiple_of(1), multiple_of(3), multiple_of(5)}));
}

/// Multiplies the 2D spectra of some complex images by a real response, which is a circular
/// convolution. An even response keeps the real and imaginary parts apart, so that each complex
/// image can carry two real ones.
class ImageFilter {
 public:
  /// The smallest supported width or height that is at least `values`.
  static constexpr Index side_for(Index values) {
    return transform_length(std::max<Index>(values, 32));
  }

  /// An upper bound on the queue's memory that a filter takes, for a box of {width, height,
  /// images}.
  static constexpr Index bytes(Size3 box) { return box[0] * box[1] * (8 * box[2] + 20); }

  virtual ~ImageFilter() = default;

  /// Filters [image][y][x][real, imaginary] in place, in order with the queue's other work.
  virtual void apply(float* images) = 0;
};

}  // namespace conebeam
