#pragma once

// The input of the planar kernels, in half precision and with the slice as a fast index.
//
// Each of those kernels is a sum of matrix products over some steps,
//
//     out[point][slice] += Σ_step Σ_line weight(step, point, line) · in[step][line][slice].
//
// In a back-projection the points are voxels, the steps are views, and the lines are the detector's
// columns. In a forward projection the points are rays, the steps are planes, and the lines are
// voxels.

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>

#include "support/pieces.hpp"

namespace conebeam::cuda::planar {

/// The slices that one launch works on.
inline constexpr int depth = 64;

/// The lines that one matrix product takes.
inline constexpr int window = 8;

/// The power of two that scales a peak to between 2¹⁴ and 2¹⁵. Halves then keep all their bits down
/// to 2⁻²⁸ of the peak.
inline float scale_for(float peak) {
  return std::ldexp(1.0F, 14 - std::ilogb(std::max(peak, 0x1p-100F)));
}

/// Two neighbouring lines in eight slices, as halves in the order [slice][line].
struct alignas(32) Cell {
  static constexpr int slices = 8;
  uint4 quads[2];
};

/// Cells in the order [step][group of eight slices][pair of lines]. A window may start at any even
/// line, since zeros follow the last.
struct Lines {
  Cell* cells;
  int steps;
  int count;  ///< The lines in each step.

  static constexpr int pairs_for(Index count) { return int(round_up(count + window, window) / 2); }
  static constexpr Index step_bytes(Index count) {
    return Index{sizeof(Cell)} * pairs_for(count) * (depth / Cell::slices);
  }
  [[nodiscard]] constexpr int pairs() const { return pairs_for(count); }
};

}  // namespace conebeam::cuda::planar
