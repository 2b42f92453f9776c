#pragma once

// The memory that a scan itself takes from a job's budget.

#include <memory>
#include <optional>

#include "conebeam/scan.hpp"

namespace conebeam {

/// The bytes of the flat and dark images.
Index image_bytes(const std::optional<Exposure>& exposure);

/// The bytes of the flat and dark images, plus the bytes that the scan's source holds.
Index host_bytes_of(const Scan& scan);

/// The same source, with SourceLayout::opening_bytes set.
std::shared_ptr<const ProjectionSource> opened_with(std::shared_ptr<const ProjectionSource> source,
                                                    Index opening_bytes);

}  // namespace conebeam
