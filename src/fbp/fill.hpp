#pragma once

#include <span>

#include "device/queue.hpp"
#include "geometry/field_of_view.hpp"

namespace conebeam {

/// Sets the voxels of a grid that lie outside the field of view to air. Too few rays cross those
/// voxels for FDK's values to mean anything.
struct OutsideFill {
  FieldOfView field;
  Grid grid;

  /// Fills slice z, on the host.
  void apply(Index z, std::span<float> slice) const;

  /// Fills some slices of a whole volume in a queue's memory, and waits for the queue.
  void apply(Range slices, float* volume, Queue& queue) const;
};

}  // namespace conebeam
