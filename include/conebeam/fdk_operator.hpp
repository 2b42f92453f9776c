#pragma once

#include <memory>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/fdk.hpp"

namespace conebeam {

/// FDK as a matrix F from line integrals to voxels, with its transpose, which carries gradients
/// back through a reconstruction.
///
/// F is Fdk without the steps that depend on the data, so truncated rows are not extrapolated. Fᵀ
/// is the transpose of every step of F: the weights, the ramp filter, the voxel-driven
/// back-projection, the mask of the field of view, and any resampling that turns or levels the
/// views. Fᵀ is therefore not a forward projector.
///
/// Arrays are as for Projector, and may be on a GPU. Several threads may use one operator at once.
class FdkOperator {
 public:
  /// Throws InputError as Fdk does, and also if the options ask for a correction or set `slices`.
  FdkOperator(const Geometry& geometry, const Grid& grid, const FdkOptions& options = {});

  /// Computes volume = F views, for each member of a batch. Throws InputError if a pixel is not
  /// finite, since repairing it would not be linear.
  void forward(const ArrayRef<const float>& views, const ArrayRef<float>& volume,
               Index batch = 1) const;

  /// Computes views = Fᵀ volume, in float32 whatever the precision. On a GPU, the call may return
  /// while its work is still queued in the arrays' stream.
  void adjoint(const ArrayRef<const float>& volume, const ArrayRef<float>& views,
               Index batch = 1) const;

  /// Warnings about the orbit, the grid and the devices.
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace conebeam
