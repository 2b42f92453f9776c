#pragma once

#include <span>

#include "conebeam/execution.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam {

/// The geometry of one call of the projector pair: some views, and a grid of fewer than 2³¹ voxels.
struct Projection {
  Grid grid;
  Detector detector;
  std::span<const View> views;
  /// Working memory that the device may allocate. It is at least Queue::least_scratch_bytes().
  Index scratch_bytes = 0;
  Precision precision = Precision::fast;
  double facet_arc = 0;  ///< For curved detectors, from facet_arc_for() in geometry/facets.hpp.
};

}  // namespace conebeam
