#pragma once

// Most views of a helix miss most tiles of voxels. These tests let a kernel skip such views before
// it computes any weight. GPUs compile this file, as portable.hpp explains.

#ifndef __OPENCL_VERSION__
#include "device/helical_weight.hpp"
#endif

CONEBEAM_BEGIN_NAMESPACE

/// The interval middle ± reach. It bounds one argument of helical_weight() over a box of voxels.
struct CentredInterval {
  float middle;
  float reach;  ///< Half the interval's width.
};

/// Bounds the heights at which the window can be nonzero, for points whose `depth` and `across` lie
/// in the given intervals.
CONEBEAM_HOST_DEVICE static inline struct CentredInterval window_heights(
    const struct HelicalWindow* window, struct CentredInterval depth,
    struct CentredInterval across) {
  float nearest = fmax(depth.middle - depth.reach, 0.0F);
  float furthest = fmax(depth.middle + depth.reach, 0.01F);
  if (window->curved) {
    const float least = fmax(fabs(across.middle) - across.reach, 0.0F);
    const float most = fabs(across.middle) + across.reach;
    nearest = sqrt(nearest * nearest + least * least);
    furthest = sqrt(furthest * furthest + most * most);
  }
  const float up = window->middle + window->half;
  const float down = window->middle - window->half;
  const float top = fmax(up * nearest, up * furthest);
  const float bottom = fmin(down * nearest, down * furthest);
  const struct CentredInterval heights = {0.5F * (top + bottom), 0.5F * (top - bottom)};
  return heights;
}

/// Whether a box of voxels may overlap the window. If it cannot, helical_weight() is zero all over
/// the box.
CONEBEAM_HOST_DEVICE static inline bool meets_window(const struct HelicalWindow* window,
                                                     struct CentredInterval depth,
                                                     struct CentredInterval across,
                                                     struct CentredInterval height) {
  const struct CentredInterval held = window_heights(window, depth, across);
  return fabs(height.middle - held.middle) < height.reach + held.reach;
}

CONEBEAM_END_NAMESPACE
