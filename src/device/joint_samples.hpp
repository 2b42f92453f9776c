#pragma once

// The samples from which a device builds a joint histogram, for mutual information.

#include "conebeam/types.hpp"
#include "device/host_device.hpp"

namespace conebeam {

/// The weights of the four cubic B-splines that are nonzero at a point. The point lies a fraction t
/// of a bin past the centre of the second spline.
template <class Real>
CONEBEAM_HOST_DEVICE void cubic_weights(Real t, Real (&w)[4]) {
  const Real s = 1 - t;
  w[0] = s * s * s * Real(1.0 / 6);
  w[3] = t * t * t * Real(1.0 / 6);
  w[1] = Real(2.0 / 3) - t * t + 3 * w[3];
  w[2] = Real(2.0 / 3) - s * s + 3 * w[0];
}

/// Pairs of values from the fixed and the moving image. Each sample adds a cubic B-spline (a Parzen
/// window) to the histogram row of its fixed bin, so a row has bins + 3 entries.
struct JointSamples {
  const float* fixed_bins;
  const float* places;
  Index count;
  int bins;

  [[nodiscard]] constexpr int entries() const { return bins * (bins + 3); }

  /// Returns the index of the first of sample k's four entries, or −1 if the sample is left out.
  /// `fraction` receives the t for cubic_weights().
  CONEBEAM_HOST_DEVICE int locate(Index k, float& fraction) const {
    if (fixed_bins[k] < 0) return -1;
    fraction = places[k] - float(int(places[k]));
    return int(fixed_bins[k]) * (bins + 3) + int(places[k]);
  }
};

}  // namespace conebeam
