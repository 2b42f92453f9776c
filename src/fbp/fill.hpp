#pragma once

#include <span>

#include "device/queue.hpp"
#include "geometry/field_of_view.hpp"

namespace conebeam {

/// Sets the voxels of a grid that lie outside the field of view to air. What FDK gives there means
/// nothing, since too few rays cross them.
struct OutsideFill {
  FieldOfView field;
  Grid grid;

  /// For slice z, on the host.
  void apply(Index z, std::span<float> slice) const;

  /// For some slices of a whole volume in a queue's memory. It waits for the work.
  void apply(Range slices, float* volume, Queue& queue) const;
};

}  // namespace conebeam
