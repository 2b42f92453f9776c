#pragma once

#include "conebeam/scan.hpp"
#include "device/fdk_job.hpp"

namespace conebeam {

/// A flat or dark image's value at a pixel. The image may be a single value for all pixels.
inline float value_of_pixel(const std::vector<float>& image, Index pixel) {
  return image[image.size() == 1 ? 0 : pixel];
}

/// The tables that turn intensities into line integrals, for some rows and the columns `part`:
/// p = −ln((I − dark) · gain), with gain = 1 / (flat − dark). They are empty without an exposure.
Band flat_field_tables(const Exposure* exposure, Index columns, Range rows, Range part);

}  // namespace conebeam
