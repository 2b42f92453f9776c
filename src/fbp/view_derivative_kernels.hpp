#pragma once

// The kernels of ViewDerivative, whose header has the mathematics.

#include "device/element.hpp"
#include "device/measured_row.hpp"

namespace conebeam::kernels {

/// The factors of the formula for one column. Lengths are in units of the detector's distance.
struct DerivativeColumn {
  float u;
  float v;        ///< In the first row.
  float settled;  ///< S, which rises from 0 before the row to 1 after it.
};

/// The weights of a view's nearer and further pair of neighbours in ∂g/∂β.
struct NeighbourWeights {
  float near, far;
};

/// A batch of views on a HelicalDetector, and the few views that came before it.
struct ViewWindow {
  const float* batch;
  const float* earlier;  ///< A ring buffer, in which view k is at k % (2 · stride).
  int first_in_batch;
  int first_wanted;
  int stride;
  int columns, rows;
  const DerivativeColumn* factors;
  const NeighbourWeights* neighbours;  ///< For every view of the scan.
  float column_pitch, row_pitch, rise;

  [[nodiscard]] CONEBEAM_HOST_DEVICE const float* row(int view, int y) const {
    const Index pixels = Index{columns} * rows;
    const float* image = view >= first_in_batch ? batch + (view - first_in_batch) * pixels
                                                : earlier + view % (2 * stride) * pixels;
    return image + Index{y} * columns;
  }
};

/// The pixels of a row are integrated in pieces of this many.
inline constexpr int derivative_piece = 16;

/// The integrand of C, times a column's pitch.
struct DerivativeTerms {
  ViewWindow in;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int view = in.first_wanted + e.z;
    const float u = in.factors[e.x].u;
    const float v = in.factors[e.x].v + float(e.y) * in.row_pitch;
    const float sweep = 1 + u * u;
    const float square = 1 / (sweep + v * v);
    const int above = e.y > 0 ? e.y - 1 : 0;
    const int below = e.y + 1 < in.rows ? e.y + 1 : e.y;
    const auto change = [&](int step) {
      return in.row(view + step, e.y)[e.x] - in.row(view - step, e.y)[e.x];
    };
    const auto [near, far] = in.neighbours[view];
    const float per_angle = near * change(in.stride / 2) + far * change(in.stride);
    const float per_height =
        (in.row(view, below)[e.x] - in.row(view, above)[e.x]) / (2 * in.row_pitch);
    const float growth = 2 * u - sweep * square * (u + in.rise * v);
    const float term =
        per_angle + (u * v - in.rise * sweep) * per_height - growth * in.row(view, e.y)[e.x];
    // A row that had no good pixel is NaN, which must not spread to its neighbours.
    out[e.at] = is_good(term) ? in.column_pitch * std::sqrt(square) * term : 0;
  }
};

/// Integrates each piece of a row in place, from its start to each pixel's middle, and keeps its
/// whole sum. The box is {pieces, rows, views}.
struct IntegratePieces {
  float* terms;
  int columns;
  int rows;
  float* sums;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int first = e.x * derivative_piece;
    float* piece = terms + (Index{e.z} * rows + e.y) * columns + first;
    float sum = 0;
    for (int k = 0; k < derivative_piece && first + k < columns; ++k) {
      const float term = piece[k];
      piece[k] = sum + 0.5F * term;
      sum += term;
    }
    sums[e.at] = sum;
  }
};

/// Turns the pieces' sums into a running sum along each row. The box is {rows, views, 1}.
struct AccumulatePieces {
  float* sums;
  int pieces;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float* row = sums + e.at * pieces;
    for (int k = 1; k < pieces; ++k) row[k] += row[k - 1];
  }
};

/// Turns the integrals into g*.
struct AddIntegrals {
  ViewWindow in;
  const float* sums;
  int pieces;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* row_sums = sums + (Index{e.z} * in.rows + e.y) * pieces;
    const int piece = e.x / derivative_piece;
    const auto [u, first_v, settled] = in.factors[e.x];
    const float integral =
        out[e.at] + (piece > 0 ? row_sums[piece - 1] : 0) - settled * row_sums[pieces - 1];
    const float v = first_v + float(e.y) * in.row_pitch;
    const float sweep = 1 + u * u;
    out[e.at] =
        in.row(in.first_wanted + e.z, e.y)[e.x] + integral * std::sqrt(sweep + v * v) / sweep;
  }
};

using view_derivative_list =
    KernelList<DerivativeTerms, IntegratePieces, AccumulatePieces, AddIntegrals>;

}  // namespace conebeam::kernels
