#pragma once

// What a scan itself takes of a job's budget.

#include <memory>
#include <optional>

#include "conebeam/scan.hpp"

namespace conebeam {

/// The bytes of the flat and the dark.
Index image_bytes(const std::optional<Exposure>& exposure);

/// Those, and what the scan's source holds.
Index held_by(const Scan& scan);

/// The same source, with SourceLayout::opening_bytes set.
std::shared_ptr<const ProjectionSource> opened_with(std::shared_ptr<const ProjectionSource> source,
                                                    Index opening_bytes);

}  // namespace conebeam
