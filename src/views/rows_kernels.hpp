#pragma once

// Kernels that run a RowProgram on its own, for readers other than the ramp filter.

#include "device/row_corrections.hpp"
#include "views/stack.hpp"

namespace conebeam::kernels {

/// Computes uncorrected line integrals. Bad pixels give values that are not finite.
struct MeasureRows {
  Stack in;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto row = in.row(e.y, e.z);
    out[e.at] = value_at(&row, e.x);
  }
};

/// Computes mended and corrected line integrals, as the ramp filter has them before it extends and
/// weights them.
struct CorrectRows {
  Stack in;
  RowCorrections how;
  float* out;
  bool keeps_empty_rows = false;  ///< A row with no good pixel becomes NaN, and not air.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto row = in.row(e.y, e.z);
    const float value = value_at(&row, e.x);
    if (is_good(value)) {
      out[e.at] = corrected(&how, row.light.scatter, value);
    } else if (starts_bad_run(&row, e.x)) {
      float left = 0;
      float right = 0;
      const int end = find_bad_run(&row, e.x, &left, &right);
      const bool empty = keeps_empty_rows && end - e.x == in.columns;
      for (int x = e.x; x < end; ++x) {
        const float bridged = interpolate_bad_run(left, right, e.x, end, x);
        out[e.at + x - e.x] = empty ? NAN : corrected(&how, row.light.scatter, bridged);
      }
      add_atomically(in.bad_pixels[e.y], end - e.x);
    }
  }
};

using rows_list = KernelList<MeasureRows, CorrectRows>;

}  // namespace conebeam::kernels
