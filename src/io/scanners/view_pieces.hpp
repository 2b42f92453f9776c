#pragma once

// Looking at whole views in little memory, however large the detector is.

#include <functional>
#include <span>
#include <vector>

#include "conebeam/scan.hpp"

namespace conebeam::scanners {

/// Calls `visit` with each row of a view and its number, from the top down.
void for_each_row(const ProjectionSource& source, Index view,
                  const std::function<void(Index row, std::span<const float> pixels)>& visit);

/// The memory that this takes, beyond a few MiB.
Index row_reading_bytes(const SourceLayout& layout);

/// The mean of all of a source's frames.
std::vector<float> mean_frame(const ProjectionSource& source);

}  // namespace conebeam::scanners
