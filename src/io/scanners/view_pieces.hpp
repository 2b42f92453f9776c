#pragma once

// Reads whole views a band at a time, so that a large detector needs little memory.

#include <functional>
#include <span>
#include <vector>

#include "conebeam/scan.hpp"

namespace conebeam::scanners {

/// Calls `visit` with each row of a view and its number, from the top down.
void for_each_row(const ProjectionSource& source, Index view,
                  const std::function<void(Index row, std::span<const float> pixels)>& visit);

/// The memory that for_each_row() takes, beyond a few MiB.
Index row_reading_bytes(const SourceLayout& layout);

/// The mean of all of a source's frames.
std::vector<float> mean_frame(const ProjectionSource& source);

}  // namespace conebeam::scanners
