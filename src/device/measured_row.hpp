#pragma once

// Turns a row of samples into line integrals: flat-field correction, the logarithm, outlier
// detection and the interpolation of bad pixels. All devices compile this file, as portable.hpp
// explains.

#ifndef __OPENCL_VERSION__
#include "device/portable.hpp"
#endif

CONEBEAM_BEGIN_NAMESPACE

/// The intensity and the scatter of one view's beam, relative to the flat image.
struct ViewLight {
  float gain;     ///< 1 / Exposure::view_scale.
  float scatter;  ///< The scatter, as a fraction of this view's open beam.
};

#ifdef __OPENCL_VERSION__
typedef struct {
  __global const uchar* samples;
  int sample_bytes;
  CONEBEAM_TABLE dark;
  CONEBEAM_TABLE gain;
  int columns;
  struct ViewLight light;
  int outliers;
} MeasuredRow;
typedef MeasuredRow Row;

bool is_correcting(const Row* row) { return CORRECTING; }

float sample_at(const Row* row, int column) {
  return row->sample_bytes == 2 ? (float)((__global const ushort*)row->samples)[column]
                                : ((__global const float*)row->samples)[column];
}
#else
inline constexpr ViewLight steady_light{1, 0};

/// One row of a view, with the matching rows of the dark and gain tables. Only a `Correcting` row
/// looks for outliers, and only it treats a `dark` without a `gain` as errors to subtract from line
/// integrals.
template <class Samples, class Value, bool Correcting = false>
struct MeasuredRow {
  using Real = Value;
  static constexpr bool correcting = Correcting;

  Samples samples;    ///< A pointer, or anything else that can be indexed.
  const float* dark;  ///< Null if the samples are line integrals already.
  const float* gain;  ///< 1 / (flat − dark), or 0 for a dead pixel.
  int columns;
  ViewLight light = steady_light;
  bool outliers = false;
};

CONEBEAM_ANY_ROW bool is_correcting(const Row* /*row*/) { return Row::correcting; }
CONEBEAM_ANY_ROW Real sample_at(const Row* row, int column) { return Real(row->samples[column]); }
#endif

/// Whether a line integral is usable. A dead pixel, zero counts and a NaN all give unusable values,
/// and so does a value large enough to overflow in the filter.
CONEBEAM_ANY_REAL bool is_good(Real value) { return fabs(value) <= (Real)1e15F; }

/// (I − dark) / (flat − dark), for a row that has both tables.
CONEBEAM_ANY_ROW Real transmission(const Row* row, int column) {
  return (sample_at(row, column) - row->dark[column]) * row->gain[column];
}

/// p = −ln T, by the Beer-Lambert law.
CONEBEAM_ANY_ROW Real line_integral(const Row* row, int column) {
  if (!row->dark) return sample_at(row, column);
  if (is_correcting(row) && !row->gain) return sample_at(row, column) - row->dark[column];
  return -log(transmission(row, column) * row->light.gain);
}

/// The column `step` away or, if that is off the row, as far away on the other side.
CONEBEAM_ANY_ROW int column_beside(const Row* row, int column, int step) {
  return column + step >= 0 && column + step < row->columns ? column + step : column - step;
}

/// A quick test, without a logarithm where possible, that rules out nearly every pixel as an
/// outlier.
CONEBEAM_ANY_ROW bool may_be_outlier(const Row* row, int column) {
  if (!is_correcting(row) || !row->outliers || row->columns < 6) return false;
  const int other = column_beside(row, column, 2);
  if (row->gain) return transmission(row, column) > (Real)1.1F * transmission(row, other);
  return line_integral(row, other) - line_integral(row, column) > (Real)0.09F;
}

/// Whether a line integral lies far below those two and three columns to either side, as when a
/// stray photon strikes the sensor (a zinger). A value far above its neighbours is kept, because it
/// may be the shadow of a wire.
CONEBEAM_ANY_ROW bool is_outlier(const Row* row, int column) {
  if (!may_be_outlier(row, column)) return false;
  const Real a = line_integral(row, column_beside(row, column, 2));
  const Real b = line_integral(row, column_beside(row, column, 3));
  const Real c = line_integral(row, column_beside(row, column, -2));
  const Real d = line_integral(row, column_beside(row, column, -3));
  const Real low = fmin(fmin(a, b), fmin(c, d));
  const Real high = fmax(fmax(a, b), fmax(c, d));
  return low - line_integral(row, column) > (Real)0.1F + 3 * (high - low);
}

/// A pixel's line integral, or NaN if it is an outlier.
CONEBEAM_ANY_ROW Real value_at(const Row* row, int column) {
  return is_outlier(row, column) ? (Real)NAN : line_integral(row, column);
}

/// Whether a bad pixel is the first of a run of bad pixels. On devices that give each pixel its own
/// thread, the first pixel's thread fills the whole run.
CONEBEAM_ANY_ROW bool starts_bad_run(const Row* row, int column) {
  return column == 0 || is_good(value_at(row, column - 1));
}

/// A run of bad pixels is filled by linear interpolation between the good pixels on either side.
/// Finds those two values for the run that starts at `first`, and returns the column after the run.
CONEBEAM_ANY_ROW int find_bad_run(const Row* row, int first, Real* left, Real* right) {
  int end = first + 1;
  while (end < row->columns && !is_good(value_at(row, end))) ++end;
  const Real after = end < row->columns ? value_at(row, end) : 0;
  *left = first > 0 ? value_at(row, first - 1) : after;
  *right = end < row->columns ? after : *left;
  return end;
}

CONEBEAM_ANY_REAL Real interpolate_bad_run(Real left, Real right, int first, int end, int column) {
  return left + (right - left) * (Real)(column - first + 1) / (Real)(end - first + 1);
}

CONEBEAM_END_NAMESPACE
