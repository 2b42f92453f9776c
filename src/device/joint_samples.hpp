#pragma once

// The samples from which a device builds a joint histogram, for mutual information.

#include "conebeam/types.hpp"
#include "device/host_device.hpp"

namespace conebeam {

/// The four cubic B-splines that cover a point a fraction t past the second one's middle.
template <class Real>
CONEBEAM_HOST_DEVICE void cubic_weights(Real t, Real (&w)[4]) {
  const Real s = 1 - t;
  w[0] = s * s * s * Real(1.0 / 6);
  w[3] = t * t * t * Real(1.0 / 6);
  w[1] = Real(2.0 / 3) - t * t + 3 * w[3];
  w[2] = Real(2.0 / 3) - s * s + 3 * w[0];
}

/// A sample adds a cubic B-spline to the row of its fixed bin, so rows have three more entries.
struct JointSamples {
  const float* fixed_bins;
  const float* places;
  Index count;
  int bins;

  [[nodiscard]] constexpr int entries() const { return bins * (bins + 3); }

  /// The first of a sample's four entries, or −1, and how far it lies past the second.
  CONEBEAM_HOST_DEVICE int locate(Index k, float& fraction) const {
    if (fixed_bins[k] < 0) return -1;
    fraction = places[k] - float(int(places[k]));
    return int(fixed_bins[k]) * (bins + 3) + int(places[k]);
  }
};

}  // namespace conebeam
