#pragma once

#include "conebeam/processor.hpp"

namespace conebeam {

struct ResampleOptions {
  bool labels = false;  ///< Takes the nearest voxel, so that no new value appears.
  float outside = 0;    ///< The value of voxels that lie beyond the input.
};

/// Resamples a volume onto another grid in the same world coordinates, slab by slab and on the
/// host. Finer voxels are interpolated linearly, and coarser ones are the mean of the voxels that
/// they cover. A voxel that coincides with one of the input keeps its value exactly. If the grids
/// do not overlap, the result is in doubt.
void resample(const VolumeSource& volume, const Grid& grid, const VolumeTarget& out,
              const ResampleOptions& options = {}, const Processor& processor = Processor());

}  // namespace conebeam
