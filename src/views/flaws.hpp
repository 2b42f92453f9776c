#pragma once

// Measures the flaws that --spots and --rings correct, so that a job can decide whether it needs
// those corrections. The measurements respect the devices and budgets in the options.

#include "conebeam/fdk.hpp"

namespace conebeam {

struct SpotCount {
  Index spots = 0;   ///< The pixels that stand out by far more than noise ever does.
  Index pixels = 0;  ///< The pixels that were examined.

  /// Whether the spots need correcting. A very few cannot be told from fine details of the object.
  [[nodiscard]] bool matters() const { return spots >= 5 && spots * 500'000 >= pixels; }
};

/// Counts the spots in a few runs of consecutive views.
SpotCount count_spots(const Scan& scan, const FdkOptions& options);

struct StripeLevel {
  double rms = 0;    ///< The RMS error of the dense stripes, in the median row.
  double noise = 0;  ///< The standard deviation of the noise in the mean over the views.
  Index faulty_pixels = 0;
  Index rows = 0;             ///< The rows that were examined.
  double tallest_band = 0;    ///< The strongest single stripe, as a multiple of its row's noise.
  Index rows_with_bands = 0;  ///< The rows that have a single stripe far above the noise.

  [[nodiscard]] bool matters() const {
    // Among a thousand rows, noise alone gives one or two a weak band.
    return rms > noise || faulty_pixels > 0 || tallest_band > 30 || rows_with_bands > rows / 256;
  }
};

/// Measures the stripes in some rows, after the options' `outliers` and `spots` corrections.
StripeLevel measure_stripes(const Scan& scan, Range rows, const FdkOptions& options);

}  // namespace conebeam
