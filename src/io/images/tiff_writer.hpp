#pragma once

#include <string>
#include <string_view>

#include "io/images/slice_writer.hpp"

namespace conebeam::images {

/// This text is in the description of every volume and slice that this library writes.
inline constexpr std::string_view tiff_volume_mark = "\nconebeam_origin=";

/// Everything before the pixels in a TIFF file of slice z alone.
std::string tiff_slice_header(const Destination& to, Index z);

}  // namespace conebeam::images
