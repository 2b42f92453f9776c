#pragma once

#include "device/fdk_operations.hpp"
#include "device/opencl/batch.hpp"
#include "device/opencl/card.hpp"
#include "device/opencl/pacer.hpp"

namespace conebeam::opencl {

/// Step 3 of an FdkJob.
class BackprojectionKernel {
 public:
  BackprojectionKernel(const FdkContext& context, const Card& card, Variant variant,
                       const Queue& queue);

  /// Adds a batch to `voxels`, which holds those `slices` of the grid. A slab's first batch
  /// overwrites the voxels instead. Blocks until the work is done.
  TimeSpan add(const FilteredBatch& batch, const Memory& voxels, Range slices, bool is_first);

  static Index fixed_bytes(const FdkJob& job);

 private:
  const FdkJob& job_;
  const Queue& queue_;
  Kernel kernel_;
  Pacer pacer_;
  Index side_;   ///< The side of a tile, in voxels.
  double unit_;  ///< The matrices are in fixed point, as multiples of this.
  Memory matrices_;
  Memory window_;  ///< With `helix_`, the job's HelicalWeights, if it has them.
  Memory helix_;
};

}  // namespace conebeam::opencl
