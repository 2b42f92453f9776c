#pragma once

#include <optional>

#include "conebeam/scan.hpp"
#include "device/job.hpp"

namespace conebeam {

/// Throws InputError unless each image has one value, or one for each pixel, and any scales are
/// positive and one for each view.
void validate(const Exposure& exposure, Detector detector, Index views);

/// One for each view.
std::vector<ViewLight> view_lights(const std::optional<Exposure>& exposure, Index views);

/// The tables with which devices turn some rows of intensities into line integrals.
BandExposure band_exposure(const std::optional<Exposure>& exposure, Index columns, Range rows);

/// The same for a part of each of those rows.
BandExposure region_exposure(const std::optional<Exposure>& exposure, Index columns, Range rows,
                             Range part);

}  // namespace conebeam
