#pragma once

// Corrects a row of line integrals for scatter and beam hardening, and extends it against
// truncation. All devices compile this file, as portable.hpp explains.
//
// A `row` points at its column 0, its columns are `stride` values apart, and there is room on both
// sides of it. `items` threads share the work on a row, and the caller is thread number `item`.

#ifndef __OPENCL_VERSION__
#include "device/portable.hpp"
#endif

CONEBEAM_BEGIN_NAMESPACE

enum { max_polynomial_terms = 8 };
enum { no_extension, cylinder_extension, mirror_extension };

/// The settings of the corrections that the filter applies as it loads a row. All zeros mean no
/// correction.
struct RowCorrections {
  int active;    ///< Whether there is anything to do beyond the flat field and the logarithm.
  int outliers;  ///< Whether is_outlier() is applied.
  int terms;     ///< The number of terms of the beam-hardening polynomial, or 0.
  float polynomial[max_polynomial_terms];

  int extension;
  int before, after;  ///< The columns that the extension adds at each end of a row.
  float axis_column;  ///< The column of the rotation axis, on which the cylinders are centred.
  int first, last;    ///< The columns about which the mirror extension reflects.
  int taper;          ///< The distance from those columns at which a mirror image has faded to 0.
};

/// Takes `scatter`, a fraction s of the open beam, off the transmission: p ← −ln(exp(−p) − s). Then
/// corrects beam hardening: p ← c₀ + c₁p + c₂p² + ...
CONEBEAM_ANY_REAL Real corrected(const struct RowCorrections* how, float scatter, Real value) {
  // At least a tenth of each pixel's signal is kept, so that the darkest pixels stay finite.
  if (scatter > 0) value -= log(fmax(1 - scatter * exp(value), (Real)0.1F));
  if (how->terms == 0) return value;
  Real sum = 0;
  for (int k = how->terms - 1; k >= 0; --k) sum = sum * value + how->polynomial[k];
  return fmin(fmax(sum, (Real)-1e15F), (Real)1e15F);
}

/// Extends a row beyond its column `edge`, by `room` columns in the direction `way`, which is ±1.
///
/// A uniform cylinder about the axis has line integrals p² = A (R² − x²) at x columns from the
/// axis, whatever it is made of. So a straight line fitted to p² against x² over the last columns
/// gives both the value at the edge and the radius.
CONEBEAM_ANY_REAL void extend_end(CONEBEAM_SIGNAL row, int stride, int columns, int edge, int way,
                                  int room, float axis_column, int item, int items) {
  if (room == 0) return;
  const int wanted = columns < 64 ? 4 : columns < 512 ? columns / 16 : 32;
  const int count = wanted < columns ? wanted : columns;
  const Real x = fmax(fabs((Real)edge - axis_column), (Real)count);
  Real sum_u = 0, sum_uu = 0, sum_q = 0, sum_uq = 0, outermost = 0;
  for (int k = 0; k < count; ++k) {
    const Real p = row[(edge - way * k) * stride];
    const Real u = (Real)k * (2 - (Real)k / x);  // u = (x² − (x − k)²) / x, where x is at the edge.
    sum_u += u;
    sum_uu += u * u;
    sum_q += p * fabs(p);
    sum_uq += u * p * fabs(p);
    if (k < 3) outermost += p / 3;
  }
  const Real n = (Real)count;
  const Real slope = (n * sum_uq - sum_u * sum_q) / fmax(n * sum_uu - sum_u * sum_u, (Real)1);
  // The value is capped by that of the outermost pixels. Otherwise the fit would continue a wall of
  // the object into the air beyond it.
  const Real fitted = sqrt(fmax((sum_q - slope * sum_u) / n, (Real)0));
  const Real value = fmax(fmin(fitted, outermost), (Real)0);
  // A row that does not fall towards its end gets the widest cylinder that there is room for.
  const Real widest = (Real)room * (2 + (Real)room / x);
  const Real fall = fmax(slope, value * value / widest);
  for (int d = 1 + item; d <= room; d += items) {
    const Real square = value * value - fall * (Real)d * (2 + (Real)d / x);
    row[(edge + way * d) * stride] = sqrt(fmax(square, (Real)0));
  }
}

/// Extends both ends of a row of line integrals, before it is weighted.
CONEBEAM_ANY_REAL void extend_by_cylinders(const struct RowCorrections* how, CONEBEAM_SIGNAL row,
                                           int stride, int columns, int item, int items) {
  if (how->extension != cylinder_extension) return;
  extend_end(row, stride, columns, 0, -1, how->before, how->axis_column, item, items);
  extend_end(row, stride, columns, columns - 1, 1, how->after, how->axis_column, item, items);
}

/// Extends a weighted row by point-symmetric mirror images, which fade out. To match RTK's numbers,
/// the left image is reflected about the second column's value and not the first's.
CONEBEAM_ANY_REAL void extend_by_mirrors(const struct RowCorrections* how, CONEBEAM_SIGNAL row,
                                         int stride, int item, int items) {
  if (how->extension != mirror_extension) return;
  CONEBEAM_SIGNAL left = row + how->first * stride;
  CONEBEAM_SIGNAL right = row + how->last * stride;
  for (int d = 1 + item; d <= how->before + how->first; d += items) {
    const Real angle = (Real)1.5707963F * (Real)(how->taper - d) / (Real)(how->taper - 1);
    const Real fade = pow(sin(angle), (Real)0.75F);
    left[-d * stride] = fade * (2 * left[stride] - left[d * stride]);
    right[d * stride] = fade * (2 * right[0] - right[-d * stride]);
  }
}

CONEBEAM_END_NAMESPACE
