#pragma once

#include "io/images/varian_packing.hpp"

namespace conebeam::images {

/// The fields of a Varian OBI frame's header that reconstruction needs. Patient data is not read.
struct HndHeader {
  PackedPixels pixels;
  std::array<double, 2> pitch{};  ///< In mm.
  double voltage = 0;             ///< The tube's voltage, in kV.
  double angle = 0;
  double couch_longitudinal = 0;
  double chamber = 0;  ///< The reference chamber's reading, if it is positive.
};

HndHeader read_hnd_header(const File& file);

}  // namespace conebeam::images
