#pragma once

#include <memory>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/fdk.hpp"

namespace conebeam {

/// FDK as a matrix F from line integrals to voxels, with its transpose, which carries gradients
/// back through a reconstruction.
///
/// F is Fdk without the steps that depend on the data, so truncated rows are not continued. Fᵀ is
/// the transpose of all that F does: the weights, the ramp, the voxel-driven back-projection, the
/// mask of the field of view, and any turning or levelling of the views. It is not a projector.
///
/// Arrays are as for Projector, and may be on a card. Several threads may use one operator at once.
class FdkOperator {
 public:
  /// Throws InputError as Fdk does, and for any correction or choice of slices.
  FdkOperator(const Geometry& geometry, const Grid& grid, const FdkOptions& options = {});

  /// volume = F views, for each member of a batch. Throws InputError if a pixel is not finite,
  /// since mending it would not be linear.
  void forward(const ArrayRef<const float>& views, const ArrayRef<float>& volume,
               Index batch = 1) const;

  /// views = Fᵀ volume, in float32 whatever the precision. On a card it may return while its work
  /// is still queued in the arrays' stream.
  void adjoint(const ArrayRef<const float>& volume, const ArrayRef<float>& views,
               Index batch = 1) const;

  /// The orbit's, the grid's and the devices'.
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace conebeam
