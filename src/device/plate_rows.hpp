#pragma once

// Extends truncated rows for a plate that is wider than the field of view. All devices compile this
// file, as portable.hpp explains. row_corrections.hpp explains `row`, `item` and `items`.

#ifndef __OPENCL_VERSION__
#include "device/row_corrections.hpp"
#endif

CONEBEAM_BEGIN_NAMESPACE

enum { plate_extension = mirror_extension + 1 };

/// Extends a row that has already been weighted. FDK's weight 1 / |r| cancels the longer path of
/// oblique rays, so the weighted row of a uniform plate is constant. Each end of the row is
/// therefore continued at its own value over the filtered columns, from `first` to `last`. The
/// filter's transform is periodic, so the rest of its length blends one end smoothly into the
/// other, which leaves no edge to filter.
CONEBEAM_ANY_REAL void extend_as_plate(const struct RowCorrections* how, CONEBEAM_SIGNAL row,
                                       int stride, int columns, int item, int items) {
  if (how->extension != plate_extension) return;
  const int count = columns < 16 ? 1 : 4;
  Real left = 0, right = 0;
  for (int k = 0; k < count; ++k) {
    left += row[k * stride] / (Real)count;
    right += row[(columns - 1 - k) * stride] / (Real)count;
  }
  for (int c = how->first + item; c < 0; c += items) row[c * stride] = left;
  const int end = columns + how->after;
  const Real per_column = 1 / (Real)(end - how->last);
  for (int c = columns + item; c < end; c += items) {
    const Real t = c > how->last ? (Real)(c - how->last) * per_column : 0;
    row[c * stride] = right + (left - right) * t * t * (3 - 2 * t);
  }
}

CONEBEAM_END_NAMESPACE
