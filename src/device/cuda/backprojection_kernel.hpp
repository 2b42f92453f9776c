#pragma once

#include <memory>

#include "device/cuda/runtime.hpp"
#include "device/fdk_job.hpp"

namespace conebeam::cuda {

/// The most views in one launch of a cone-beam kernel. A block keeps their matrices in shared
/// memory.
inline constexpr int max_batch_views = 256;

/// A batch of filtered views on the device.
struct FilteredBatch {
  const float* pixels;               ///< [view][row][column].
  const ProjectionMatrix* matrices;  ///< FdkJob::matrices, from this batch's first view on.
  int first_view;
  int views;
  int first_row;  ///< The detector row at which the band starts.
  int rows;
  int columns;
  float peak;  ///< The largest magnitude among the pixels.
  /// From this batch's first view on, or null if the scan is not helical.
  const HelicalView* helix = nullptr;
  HelicalWindow window{};
};

/// The slices of an accumulator that one launch adds to.
struct OutputSlab {
  float* voxels;  ///< [z][y][x].
  int width;
  int height;
  int first_slice;  ///< The index of the first slice in the whole grid.
  int slices;
  Cylinder wanted{};  ///< FdkJob::wanted.
};

/// Step 3 of an FdkJob. Both calls only queue work.
class BackprojectionKernel {
 public:
  virtual ~BackprojectionKernel() = default;

  /// Puts a batch into the form that the kernel samples.
  virtual void prepare(const FilteredBatch& /*batch*/) {}

  /// Adds the batch that was last prepared.
  virtual void add(const FilteredBatch& batch, const OutputSlab& target) = 0;
};

/// The direct kernel interpolates in float32 from plain loads. It serves any geometry on any card,
/// and computes a helical weight for every voxel.
std::unique_ptr<BackprojectionKernel> make_direct_kernel(cudaStream_t stream);

/// The texture kernel interpolates in the texture units, whose weights have 8 bits. It serves any
/// geometry but a helix.
std::unique_ptr<BackprojectionKernel> make_texture_kernel(Index columns, const Capacity& capacity,
                                                          cudaStream_t stream);

}  // namespace conebeam::cuda
