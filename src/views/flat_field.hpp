#pragma once

#include "conebeam/scan.hpp"
#include "device/fdk_job.hpp"

namespace conebeam {

/// A flat or dark image's value at a pixel, whether it has one for each or one for all.
inline float value_of_pixel(const std::vector<float>& image, Index pixel) {
  return image[image.size() == 1 ? 0 : pixel];
}

/// The tables that turn intensities into line integrals, for some rows and a `part` of each. They
/// are empty if there is no exposure.
Band flat_field_tables(const Exposure* exposure, Index columns, Range rows, Range part);

}  // namespace conebeam
