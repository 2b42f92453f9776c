#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam {

struct ProjectorOptions {
  /// As in FdkOptions. Several devices share the work on host arrays. Arrays on a card must be on
  /// one of them, which then works alone.
  std::string device = "auto";
  int threads = 0;          ///< 0 uses every core.
  Index device_memory = 0;  ///< A GPU's budget in bytes, besides arrays that are there already.
  Progress progress;
  Index memory = 0;                       ///< The host's budget in bytes, besides the two arrays.
  Precision precision = Precision::fast;  ///< Fast lets a GPU hold its copies in half floats.
};

/// Joseph's forward projector A, and its exact transpose, in float32.
///
/// A ray runs from the source through a pixel's centre. In each plane of voxels across the axis
/// along which it moves fastest, it takes the bilinear value times its length from plane to plane.
/// Around the grid there are zeros. Volumes are [z][y][x] in 1/mm, and views [view][row][column].
/// A pixel that is over 1.1 voxels wide or high is the mean of rays that are one voxel apart.
///
/// Host arrays pass through a card in parts if they do not fit. If both arrays are on the card, a
/// call may return while its work is still queued in their stream. Several threads may use one
/// projector at once.
class Projector {
 public:
  /// Throws InputError if the grid or the options cannot be served.
  Projector(const Geometry& geometry, const Grid& grid, const ProjectorOptions& options = {});

  /// views = A volume. The arrays must not overlap.
  ///
  /// With a `batch`, each array holds that many volumes or sets of views, one after the other. For
  /// a 2D problem, which has one slice and one detector row, that is several times faster than a
  /// loop.
  void forward(const ArrayRef<const float>& volume, const ArrayRef<float>& views,
               Index batch = 1) const;

  /// volume = Aᵀ views.
  void adjoint(const ArrayRef<const float>& views, const ArrayRef<float>& volume,
               Index batch = 1) const;

  /// The same, into new arrays: y = A(x) and x = A.T(y).
  [[nodiscard]] std::vector<float> operator()(std::span<const float> volume) const;
  [[nodiscard]] std::vector<float> T(std::span<const float> views) const;

  /// The projector of another geometry on the same grid. It shares this one's devices, and so is
  /// quick to make.
  [[nodiscard]] Projector with_geometry(const Geometry& geometry) const;

  /// The derivative of ⟨weights, A volume⟩ by each entry of each View::matrix(), summed over a
  /// batch. If the weights are a loss's gradient by A volume, it is that loss's gradient by the
  /// matrices. A parallel beam stays one, so the gradient of its `depth.gradient` is given as 0.
  /// Throws InputError if pixels take several rays.
  [[nodiscard]] std::vector<ProjectionMatrix> matrix_gradient(const ArrayRef<const float>& volume,
                                                              const ArrayRef<const float>& weights,
                                                              Index batch = 1) const;

  /// The names of the devices that do the work, with commas between them.
  [[nodiscard]] const std::string& device() const;

  /// Why that is not the device that was asked for, if it is not.
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// A geometry in other poses: one matrix from mm to pixels for each view, of any scale and sign.
/// The grid's center stays on the same side of each source, whatever the orbit. Throws InputError
/// unless the number of views and the kind of beam stay the same.
Geometry posed_by(const Geometry& nominal, const Grid& grid,
                  std::span<const ProjectionMatrix> matrices);

}  // namespace conebeam
