#pragma once

#include "conebeam/images.hpp"
#include "io/images/file.hpp"
#include "io/images/panel.hpp"

namespace conebeam::images::picture {

/// Sets the panels out in rows of `across`, in one grey scale, above a scale bar. Each has ticks in
/// world mm. `window` has the values that are black and white, and is chosen from them by default.
Canvas draw(const std::vector<Panel>& panels, Index across, double pixel_mm, Unit unit,
            std::optional<Interval> window = {});

void require_png(const Path& path);

}  // namespace conebeam::images::picture
