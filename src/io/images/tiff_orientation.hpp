#pragma once

#include "io/images/format.hpp"

namespace conebeam::images {

/// The images of a file as they are meant to be seen, with row 0 at the top and column 0 at the
/// left. `orientation` is the value of TIFF's Orientation tag, from 2 to 8.
std::unique_ptr<ImageFile> upright(std::unique_ptr<ImageFile> stored, int orientation);

}  // namespace conebeam::images
