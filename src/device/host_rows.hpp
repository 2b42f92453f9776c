#pragma once

// Step 1 of an FdkJob on the host, where one thread processes a whole row.

#include <algorithm>
#include <cstdint>

#include "device/fdk_job.hpp"
#include "device/plate_rows.hpp"

namespace conebeam {

/// Writes a row's line integrals, with its bad pixels interpolated. Returns the number of bad
/// pixels.
template <class Row>
int fill_bad_pixels(const Row& row, typename Row::Real* out) {
  for (int column = 0; column < row.columns; ++column) out[column] = value_at(&row, column);
  // Most rows have no bad pixel, and this count vectorises while the search below does not.
  int good = 0;
  for (int column = 0; column < row.columns; ++column) good += is_good(out[column]) ? 1 : 0;
  if (good == row.columns) return 0;
  int bad = 0;
  for (int first = 0; first < row.columns; ++first) {
    if (is_good(out[first])) continue;
    typename Row::Real left = 0;
    typename Row::Real right = 0;
    const int end = find_bad_run(&row, first, &left, &right);
    for (int c = first; c < end; ++c) out[c] = interpolate_bad_run(left, right, first, end, c);
    bad += end - first;
    first = end;
  }
  return bad;
}

/// Step 1 of an FdkJob, for one row of one view of a batch. `row` counts from the band's first row.
/// Writes FdkJob::extended_columns() values, and returns the number of bad pixels in the row. The
/// function is inlined so that it is compiled for its caller's instruction set.
template <class Real>
[[gnu::always_inline]] inline int weighted_row(const FdkJob& job, const Batch& batch, Index view,
                                               const Band& band, Index row,
                                               Real* __restrict extended) {
  const Index in_batch = view - batch.views.begin;
  const auto columns = int(job.detector.columns);
  const RayWeights weights = job.weights[view];
  const ViewLight light = job.lights[view];
  const RowCorrections how = job.corrections;
  Real* out = extended + how.before;

  const float* dark = band.dark.empty() ? nullptr : &band.dark[row * columns];
  const float* gain = band.gain.empty() ? nullptr : &band.gain[row * columns];
  const auto mend = [&]<class Sample>(Sample) {
    const Sample* samples = reinterpret_cast<const Sample*>(batch.samples) +
                            (in_batch * band.rows.size() + row) * columns;
    if (!how.active) {
      return fill_bad_pixels(MeasuredRow<const Sample*, Real>{samples, dark, gain, columns, light},
                             out);
    }
    return fill_bad_pixels(MeasuredRow<const Sample*, Real, true>{samples, dark, gain, columns,
                                                                  light, how.outliers != 0},
                           out);
  };
  const int bad = job.sample == SampleType::uint16 ? mend(std::uint16_t{}) : mend(0.0F);

  if (how.active) {
    std::fill_n(extended, how.before, Real{});
    std::fill_n(out + columns, how.after, Real{});
    for (int c = 0; c < columns; ++c) out[c] = corrected(&how, light.scatter, out[c]);
    extend_by_cylinders(&how, out, 1, columns, 0, 1);
  }
  const float* table = &batch.tables[in_batch * job.table_length];
  const auto detector_row = Real(band.rows.begin + row);
  const auto table_length = int(job.table_length);
  // The weights go into a local array first. That array cannot alias the table, so the compiler
  // vectorises the look-ups.
  constexpr int piece = 256;
  Real factors[piece];
  for (int first = -how.before; first < columns + how.after; first += piece) {
    const int count = std::min(piece, columns + how.after - first);
    for (int k = 0; k < count; ++k) {
      factors[k] = ray_weight(&weights, table, table_length, Real(first + k), detector_row);
    }
    for (int k = 0; k < count; ++k) out[first + k] *= factors[k];
  }
  extend_by_mirrors(&how, out, 1, 0, 1);
  extend_as_plate(&how, out, 1, columns, 0, 1);
  return bad;
}

}  // namespace conebeam
