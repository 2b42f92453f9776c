#pragma once

#include "device/opencl/runtime.hpp"

namespace conebeam::opencl {

/// A batch of views on the device, as they were measured.
struct RawBatch {
  Memory samples;  ///< [view][row][column].
  Memory tables;   ///< [view][entry].
  Memory dark;     ///< [row][column].
  Memory gain;
  bool has_dark = false;  ///< False if Band::dark is empty.
  bool has_gain = false;
};

/// A band of some consecutive views, in the form that filtered.cl describes.
struct FilteredBatch {
  const Memory& pixels;
  Range views;
  Range rows;
};

}  // namespace conebeam::opencl
