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
  /// The devices, as in FdkOptions. Several devices share the work on host arrays. Arrays on a GPU
  /// must be on one of these devices, which then works alone.
  std::string device = "auto";
  int threads = 0;  ///< 0 uses every core.
  /// A GPU's budget in bytes, not counting arrays that are on it already.
  Index device_memory = 0;
  Progress progress;
  Index memory = 0;  ///< The host's budget in bytes, besides the two arrays.
  /// With `fast`, a GPU may hold its copies of the arrays in half floats.
  Precision precision = Precision::fast;
};

/// Joseph's forward projector A, and its exact transpose, in float32 (P. M. Joseph, IEEE Trans.
/// Med. Imaging 1, 192, 1982).
///
/// A ray runs from the source through a pixel's centre. It steps through the planes of voxels that
/// are perpendicular to the grid axis along which it moves fastest. In each plane, it adds the
/// bilinearly interpolated value times the length of the ray between two planes. Values outside the
/// grid are zero. A pixel that is over 1.1 voxels wide or high is the mean of several rays, one
/// voxel apart.
///
/// Volumes are [z][y][x] in 1/mm, and views are [view][row][column]. Host arrays that do not fit on
/// a GPU pass through it in parts. If both arrays are on the GPU, a call may return while its work
/// is still queued in their stream. Several threads may use one projector at once.
class Projector {
 public:
  /// Throws InputError if the grid or the options are not supported.
  Projector(const Geometry& geometry, const Grid& grid, const ProjectorOptions& options = {});

  /// Computes views = A volume. The arrays must not overlap.
  ///
  /// With a `batch`, each array holds that many volumes or sets of views, one after the other. For
  /// a 2D problem, which has one slice and one detector row, a batch is several times faster than a
  /// loop.
  void forward(const ArrayRef<const float>& volume, const ArrayRef<float>& views,
               Index batch = 1) const;

  /// Computes volume = Aᵀ views.
  void adjoint(const ArrayRef<const float>& views, const ArrayRef<float>& volume,
               Index batch = 1) const;

  /// Projects and back-projects into new arrays, as in y = A(x) and x = A.T(y).
  [[nodiscard]] std::vector<float> operator()(std::span<const float> volume) const;
  [[nodiscard]] std::vector<float> T(std::span<const float> views) const;

  /// Returns the projector of another geometry on the same grid. It shares this projector's
  /// devices, and so is quick to make.
  [[nodiscard]] Projector with_geometry(const Geometry& geometry) const;

  /// Returns the derivative of ⟨weights, A volume⟩ with respect to each entry of each
  /// View::matrix(), summed over a batch. If `weights` is the gradient of a loss with respect to A
  /// volume, the result is the gradient of that loss with respect to the matrices. A parallel beam
  /// must stay parallel, so the derivative for its `depth.gradient` is returned as 0. Throws
  /// InputError if the pixels are so large that each takes several rays.
  [[nodiscard]] std::vector<ProjectionMatrix> matrix_gradient(const ArrayRef<const float>& volume,
                                                              const ArrayRef<const float>& weights,
                                                              Index batch = 1) const;

  /// The names of the devices that do the work, with commas between them.
  [[nodiscard]] const std::string& device() const;

  /// If device() is not the device that was asked for, these warnings say why.
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Returns `nominal` with new poses, from one matrix for each view that maps mm to pixels and has
/// any scale and sign. The grid's centre stays on the same side of each source, whatever the orbit.
/// Throws InputError unless the number of views and the kind of beam stay the same.
Geometry posed_by(const Geometry& nominal, const Grid& grid,
                  std::span<const ProjectionMatrix> matrices);

}  // namespace conebeam
