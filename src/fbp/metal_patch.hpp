#pragma once

// The metal stage leaves a volume without its metal. The metal is put back from a second
// reconstruction, of the uncorrected views, which covers only the voxels around the metal.

#include <memory>
#include <span>
#include <vector>

#include "conebeam/fdk.hpp"
#include "device/queue.hpp"
#include "fbp/metal_patch_kernels.hpp"

namespace conebeam {

/// The metal's voxels in a grid.
struct MetalPatch {
  /// Puts the metal into slice z, on the host.
  void apply(Index z, std::span<float> slice) const;

  /// Puts the metal into a whole volume in a queue's memory, and waits for the queue.
  void apply(float* volume, Index slice_voxels, Queue& queue) const;

  std::vector<std::vector<kernels::MetalVoxel>> slices;  ///< Empty if there is no metal.
};

/// The reconstruction of a MetalPatch, planned but not yet run.
class MetalPatchJob {
 public:
  MetalPatchJob() = default;

  /// Plans for the slices that the options name. The job is empty unless the options correct for
  /// metal, and some metal lies in those slices.
  MetalPatchJob(const Scan& scan, const Grid& grid, const FdkOptions& options);

  [[nodiscard]] bool empty() const { return !uncorrected_; }

  /// The bytes that the patch will hold.
  [[nodiscard]] Index bytes() const { return voxels_ * Index{sizeof(kernels::MetalVoxel)}; }

  /// Reconstructs the patch. It calls the options' `progress` with 0, so that it can be cancelled.
  [[nodiscard]] MetalPatch run() const;

 private:
  class Collector;

  /// Calls visit(x, y, share) for each voxel of slice z that has a share of metal.
  void for_each_voxel(Index z, const auto& visit) const;

  std::shared_ptr<const MetalEstimate> estimate_;
  Grid grid_;
  std::array<Range, 3> box_{};  ///< The box of the grid's voxels that is examined.
  std::vector<Index> counts_;   ///< The patch's voxels in each slice.
  Index voxels_ = 0;
  std::unique_ptr<Fdk> uncorrected_;
};

/// Options that replace the metal's trace but do not put the metal back, for a solver's start.
FdkOptions leaving_metal_out(FdkOptions options);

}  // namespace conebeam
