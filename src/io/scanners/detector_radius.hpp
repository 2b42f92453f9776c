#pragma once

#include <optional>

#include "io/scanners/scan_geometry.hpp"

namespace conebeam::scanners {

/// Bends flat detectors to the user's radius, about the foot of the perpendicular from each source.
/// Throws InputError if the radius contradicts the geometry. An unusual radius gets a warning or a
/// note, whether it came from the user or from a file.
void apply_detector_radius(std::optional<double> radius, FoundGeometry& found);

}  // namespace conebeam::scanners
