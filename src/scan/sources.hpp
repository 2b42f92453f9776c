#pragma once

#include <optional>

#include "conebeam/scan.hpp"

namespace conebeam {

/// The array that a source reads, if it is an array_source() of floats.
std::optional<ArrayRef<const float>> host_array_under(const ProjectionSource& source);

/// A scan of every `step`th view in the range `views`.
Scan some_views(Scan scan, Range views, Index step = 1);

/// Undoes cropped(), provided that nothing but a selection of views came after it. The restored
/// flat and dark images hold only the means of small blocks of pixels. Any other scan is returned
/// as it is.
Scan uncropped(Scan scan);

/// Reads some rows of a view as floats, whatever the source's sample type.
void read_floats(const ProjectionSource& source, Index view, Range rows, std::span<float> out);

}  // namespace conebeam
