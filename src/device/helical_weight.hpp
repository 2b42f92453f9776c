#pragma once

// The weight of a voxel in one view of a helix. All devices compile this file, as portable.hpp
// explains.
//
// Seen along the axis, a line through a voxel is measured once a turn from either end. Each of
// those measurements has a smooth window W, which falls to 0 at the detector's first and last rows
// and at the ends of the scan. A view's weight is its own W over the sum of them all (Stierstorfer
// et al., Phys. Med. Biol. 49, 2209, 2004), here in the fan's own coordinates.

#ifndef __OPENCL_VERSION__
#include "device/portable.hpp"
#endif

CONEBEAM_BEGIN_NAMESPACE

/// The window W of a helical scan. Lengths are in units of the helix's radius, and heights increase
/// in the direction in which the source travels.
struct HelicalWindow {
  float feed;    ///< The table feed per turn, which is positive.
  float middle;  ///< The slope (height / distance) of the rays to the detector's middle row.
  float half;    ///< The slope at the detector's edge, minus `middle`.
  float taper;   ///< The fraction of `half` over which W falls to 0.
  float turns;   ///< The length of the scan, in turns.
  float ramp;    ///< The turns over which W rises at either end of the scan.
  int curved;    ///< If not 0, distance is measured along each ray, and not along the central ray.
  /// If not 0, complementary rays, from the opposite side, share the weight too. The filtered views
  /// must then be weighted by 1 / depth, so the weight includes a factor of depth to offset the
  /// back-projector's 1 / depth².
  int opposite;
};

CONEBEAM_ANY_REAL Real smooth_step(Real x) {
  const Real t = fmin(fmax(x, (Real)0), (Real)1);
  return t * t * (3 - 2 * t);
}

/// W = S((1 − |q|) / taper) · S(min(turn, turns − turn) / ramp), where S is smooth_step(). The ray
/// is measured `turn` turns into the scan, and q is ±1 at the detector's first and last rows.
CONEBEAM_ANY_REAL Real helical_window(const struct HelicalWindow* window, Real turn, Real q) {
  return smooth_step((1 - fabs(q)) / window->taper) *
         smooth_step(fmin(turn, window->turns - turn) / window->ramp);
}

/// The normalised row coordinate q of a point at some height above the source and distance from it.
CONEBEAM_ANY_REAL Real place_in_window(const struct HelicalWindow* window, Real height,
                                       Real distance) {
  return (height / distance - window->middle) / window->half;
}

/// The sum of W over one view and those that are whole turns before or after it.
CONEBEAM_ANY_REAL Real sum_over_turns(const struct HelicalWindow* window, Real turn, Real height,
                                      Real distance) {
  const Real q = place_in_window(window, height, distance);
  const Real fall = window->feed / (distance * window->half);
  const int first = (int)ceil(fmax((q - 1) / fall, -turn));
  const int last = (int)floor(fmin((q + 1) / fall, window->turns - turn));
  Real sum = 0;
  for (int k = first; k <= last; ++k) {
    sum += helical_window(window, turn + (Real)k, q - (Real)k * fall);
  }
  return sum;
}

/// The weight of a point in the view that is taken `turn` turns into the scan. Relative to the
/// source, the point lies at `depth` towards the axis, at `across` in the direction of the source's
/// rotation, and at `height` along the axis. A parallel beam has depth = 1 and across = 0.
CONEBEAM_ANY_REAL Real helical_weight(const struct HelicalWindow* window, Real turn, Real depth,
                                      Real across, Real height) {
  const Real nearest = (Real)0.01F;  // Tiles may overhang the grid and reach the source.
  depth = fmax(depth, nearest);
  const Real length = sqrt(depth * depth + across * across);
  const Real distance = window->curved ? length : depth;
  const Real own = helical_window(window, turn, place_in_window(window, height, distance));
  if (!(own > 0)) return 0;
  Real sum = fmax(sum_over_turns(window, turn, height, distance), own);
  if (!window->opposite) return own / sum;

  // The ray at fan angle γ meets the helix's cylinder again after 2 cos γ, and the source gets
  // there in (π − 2γ) / 2π turns.
  const Real cosine = depth / length;
  const Real later = (Real)0.5F - atan2(across, depth) / (Real)3.14159265F;
  const Real rest = fmax(2 * cosine - length, nearest);
  // Each side is weighted by the inverse of its source's distance. The nearer source resolves finer
  // detail, so with equal weights the volume's sharpness would change from place to place.
  sum += length / rest *
         sum_over_turns(window, turn + later, height - later * window->feed,
                        window->curved ? rest : rest * cosine);
  return depth * own / sum;
}

CONEBEAM_END_NAMESPACE
