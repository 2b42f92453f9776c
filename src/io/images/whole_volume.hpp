#pragma once

// Stacks of images that are taken as volumes.

#include <string>

#include "conebeam/images.hpp"

namespace conebeam::images {

/// Whether several images state their pixel size, but not how far apart they are. Their info then
/// has the pixels' width for that distance.
bool lacks_slice_spacing(const ImageStack& stack);

/// Refuses such images, which the message calls `name`.
void require_slice_spacing(const ImageStack& stack, const std::string& name);

/// Goes through any compressed stacks once, as their first read would have to. That takes seconds
/// for each gigabyte, and only on the caller's own thread can it be cancelled.
void prepare_to_read(const ImageStack& stack);

/// Refuses a volume that does not fit in the free memory.
Volume read_whole(const ImageStack& stack);

}  // namespace conebeam::images
