#pragma once

#include <array>
#include <vector>

#include "conebeam/orbit.hpp"

namespace conebeam {

/// The views that were taken with the detector in one place beside the axis. Most scans have one.
struct DetectorPlacement {
  std::vector<Index> views;
  std::array<double, 2> reach{};    ///< As Orbit::reach, for these views.
  std::array<double, 2> overlap{};  ///< Likewise, but in all rows and not just the middle one.
};

/// Sorts the views of a circular orbit by how far the detector is displaced in them. The geometry's
/// rows must lie along the source's motion.
std::vector<DetectorPlacement> placements_of(const Geometry& upright, const Orbit& orbit);

/// How far a row of a view reaches on either side of the axis, as in Orbit::reach.
std::array<double, 2> reach_of(const View& view, Index columns, double row, const Orbit& orbit);

/// Whether an edge of the detector lies so far within the `farthest` one that it counts as inside
/// the field. Both are distances from the axis, on either side of it.
bool is_inner_edge(double reach, double farthest);

}  // namespace conebeam
