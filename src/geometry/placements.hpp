#pragma once

#include <array>
#include <vector>

#include "conebeam/orbit.hpp"

namespace conebeam {

/// The views that were taken at one lateral position of the detector. Most scans have one position.
struct DetectorPlacement {
  std::vector<Index> views;
  std::array<double, 2> reach{};    ///< As Orbit::reach, for these views.
  std::array<double, 2> overlap{};  ///< The reach that all rows share, and not just the middle row.
};

/// Groups the views of a circular orbit by how far the detector is displaced in them. The
/// geometry's rows must lie along the source's motion.
std::vector<DetectorPlacement> placements_of(const Geometry& upright, const Orbit& orbit);

/// How far a row of a view reaches on either side of the axis, as in Orbit::reach.
std::array<double, 2> reach_of(const View& view, Index columns, double row, const Orbit& orbit);

/// Whether a detector edge at `reach` is so much nearer to the axis than the `farthest` edge that
/// it lies inside the field. Both are distances from the axis, on either side of it.
bool is_inner_edge(double reach, double farthest);

}  // namespace conebeam
