#pragma once

#include "job/scan/adjust.hpp"

namespace conebeam::job {

/// Determines the open beam's strength in each view. It comes from a table, from the air in the
/// views, or from the scanner's files, which are then checked against that air. With dynamic flats,
/// the beam's shape is determined for each view too.
void settle_open_beam(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files);

}  // namespace conebeam::job
