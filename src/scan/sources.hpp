#pragma once

#include <optional>

#include "conebeam/scan.hpp"

namespace conebeam {

/// The array that a source reads, if it is an array_source() of floats.
std::optional<ArrayRef<const float>> host_array_under(const ProjectionSource& source);

/// Reads some rows of a view as floats, whatever the source's sample type.
void read_floats(const ProjectionSource& source, Index view, Range rows, std::span<float> out);

}  // namespace conebeam
