#pragma once

#include <memory>

#include "conebeam/corrections.hpp"
#include "conebeam/volume.hpp"

namespace conebeam {

/// Where the metal is, and what the object would be without it. Both volumes are in world
/// coordinates, so they apply to any part of the scan's views, however those are turned or binned.
struct MetalEstimate {
  /// A ray belongs to the metal's trace if it passes within this many voxels of a metal voxel. The
  /// margin covers the blur of the trial volume, and voxels that the metal fills only in part.
  static constexpr float margin = 1.5F;

  /// A distance map over a box around all the metal. Each value is the distance in voxels to the
  /// nearest metal voxel, or a lower bound far from the metal. It is 0 inside the metal.
  std::shared_ptr<const Volume> distance;

  /// The object as air, one soft tissue and bone, in 1/mm. It has the axes and the spacing of
  /// `distance`, and its slices lie across the rotation axis. If it has no voxels, the trace is
  /// bridged by plain linear interpolation.
  std::shared_ptr<const Volume> prior = std::make_shared<Volume>();

  bool puts_back = true;  ///< If false, FDK's result shows the object without its metal.

  [[nodiscard]] Index bytes() const {
    return (std::ssize(distance->voxels) + std::ssize(prior->voxels)) * Index{sizeof(float)};
  }
};

}  // namespace conebeam
