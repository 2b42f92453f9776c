#pragma once

#include "conebeam/images.hpp"
#include "io/images/file.hpp"
#include "io/images/panel.hpp"

namespace conebeam::images::picture {

/// Draws the panels in rows of `across`, with one grey scale, ticks in world mm and a scale bar.
/// `window` gives the values shown as black and white. By default it is chosen from the panels'
/// values.
Canvas draw(const std::vector<Panel>& panels, Index across, double pixel_mm, Unit unit,
            std::optional<Interval> window = {});

void require_png(const Path& path);

}  // namespace conebeam::images::picture
