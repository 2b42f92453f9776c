#pragma once

#include <vector>

#include "device/queue.hpp"
#include "fbp/view_derivative_kernels.hpp"
#include "geometry/helical_detector.hpp"

namespace conebeam {

/// Transforms a helix's views so that a weight that differs from voxel to voxel can be applied
/// after the ordinary ramp filter.
///
/// FDK's ramp allows weights only before the filter. Any weight w may follow the filter if the
/// views g are instead differentiated along the orbit at fixed ray direction, and Hilbert-filtered
/// (Noo et al., Phys. Med. Biol. 47, 2525, 2002; Kudo et al., Phys. Med. Biol. 49, 2913, 2004):
///
///     f = 1 / 2π ∫ w / depth · H[c D] dβ,   D = ∂g/∂β + (1 + u²) ∂g/∂u + u v ∂g/∂v
///
/// Here u and v are in units of the detector's distance, and c = 1 / √(1 + u² + v²). The ramp is
/// H ∂/∂u divided by 2π, so H[c D] is 2π times the ramp of the integral of c D along the row. With
/// a = c (1 + u²), that integral is a g + C, where C holds all the other terms. The finest detail
/// thus comes from g itself, and no finite difference blurs it.
///
/// C does not return to 0 at the row's end. But the ramp of S = ½ + asin(t) / π is 0 within a row
/// from t = −1 to 1, so C(1) S can be subtracted. The filter then gets rows that end as g does:
///
///     g* = g + (C − C(1) S) / a
///
/// Each view needs its neighbours, so the output lags the input by `stride` views.
class ViewDerivative {
 public:
  /// The factors that depend only on the helix and its detector.
  struct Tables {
    Tables(const HelicalDetector& detector, const HelicalField& field);

    Detector size;
    Index stride;
    float column_pitch, row_pitch, rise;
    std::vector<kernels::DerivativeColumn> factors;
    std::vector<kernels::NeighbourWeights> neighbours;
  };

  /// The tables must outlive this object. A batch may have up to `batch_views` views.
  ViewDerivative(Queue& queue, const Tables& tables, Index batch_views);

  /// The bytes that an instance allocates.
  static Index bytes(const Tables& tables, Index batch_views);

  /// Starts a new run of consecutive batches at this view.
  void start(Index view) { first_ = view; }

  struct Ready {
    Range views;
    const std::byte* samples;
  };

  /// Takes whole views as floats, and returns g* for the views that now have all their neighbours.
  /// The result may be empty, and is valid until the next call. This waits for the queue.
  Ready apply(const std::byte* samples, Range arrived);

 private:
  Queue& queue_;
  const Tables& tables_;
  QueueArray<kernels::DerivativeColumn> factors_;
  QueueArray<kernels::NeighbourWeights> neighbours_;
  Memory earlier_;
  Memory sums_;
  Memory result_;
  Index first_ = 0;
};

}  // namespace conebeam
