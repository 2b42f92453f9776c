#pragma once

// FDK's weight before the ramp filter. All devices compile this file, as portable.hpp explains.

#ifndef __OPENCL_VERSION__
#include "device/portable.hpp"
#endif

CONEBEAM_BEGIN_NAMESPACE

/// The function per_column · column + per_row · row + offset.
struct PixelForm {
  float per_column, per_row, offset;
};

CONEBEAM_ANY_REAL Real at_pixel(struct PixelForm form, Real column, Real row) {
  return form.per_column * column + (form.per_row * row + form.offset);
}

/// The weights of one view, table(fan) / |ray|, for which fbp/weights.hpp has the formula. All that
/// depends on a ray's angle within the fan is in a table that the host fills, so devices need not
/// know of short scans or offset detectors.
struct RayWeights {
  /// The ratio of this form to the next is a pixel's position in the table.
  struct PixelForm fan_numerator;
  struct PixelForm fan_denominator;
  struct PixelForm ray_x;
  struct PixelForm ray_y;
  struct PixelForm ray_z;
};

/// The weight of a pixel. `row` counts from the top of the detector, not of the band.
CONEBEAM_ANY_REAL Real ray_weight(const struct RayWeights* view, CONEBEAM_TABLE table,
                                  int table_length, Real column, Real row) {
  const Real last = (Real)(table_length - 1);
  const Real fan =
      at_pixel(view->fan_numerator, column, row) / at_pixel(view->fan_denominator, column, row);
  const Real place = fan > 0 ? (fan < last ? fan : last) : 0;
  const int entry = (int)place < table_length - 2 ? (int)place : table_length - 2;
  const Real low = table[entry];
  const Real x = at_pixel(view->ray_x, column, row);
  const Real y = at_pixel(view->ray_y, column, row);
  const Real z = at_pixel(view->ray_z, column, row);
  return (low + (place - (Real)entry) * (table[entry + 1] - low)) / sqrt(x * x + y * y + z * z);
}

CONEBEAM_END_NAMESPACE
