#pragma once

// Detector supersampling, for voxels that are finer than the pixels.
//
// A device's projector J has one ray for each pixel, so it misses voxels that lie between rays. For
// those, A = M J′. Here J′ is the same projector on a finer detector, whose rays are one voxel
// apart, and M gives each real pixel the mean of the rays over its area. So Aᵀ = J′ᵀ Mᵀ exactly,
// and a device never meets rays that are much further apart than its voxels.

#include <array>
#include <vector>

#include "geometry/footprint.hpp"
#include "solve/projector_call.hpp"
#include "solve/supersampling_kernels.hpp"

namespace conebeam {

/// The rays that each pixel of a view needs, along its columns and along its rows. It is exactly 1
/// where voxels are about as large as pixels, or larger. It depends on no other view, so the rows
/// of A are the same in any subset of the views.
std::array<double, 2> rays_per_pixel(const View& view, Detector detector, const Grid& grid);

/// The ranges of columns and rows whose rays meet a grid's voxels. The ranges are infinite if the
/// grid reaches behind the source, and empty (low > high) if all of it lies there. On a curved
/// detector, the range of rows may be a little too wide.
std::array<ValueRange, 2> shadow_of(const Grid& grid, const View& view);

/// The supersampled detector for some views, cropped to the shadow of a part of the grid.
struct FineViews {
  /// Throws InputError if the rays would be too many to index.
  FineViews(const Grid& whole, const Projection& part);

  Detector detector{1, 1};
  std::vector<View> views;
  std::vector<kernels::RayLattice> lattices;
};

/// Applies M J′ and its transpose to runs of a ProjectorCall's views.
class Supersampler {
 public:
  /// Holds the rays of up to `most_views` views at once, within `ray_bytes` unless one view needs
  /// more.
  Supersampler(Queue& queue, FineViews fine, const ProjectorCall& part, Index most_views,
               Index ray_bytes);

  /// The most views in a run.
  [[nodiscard]] Index batch() const { return batch_; }

  /// These act like Queue::project() and project_back(). `pixels` starts at the run's first view.
  void project(Range run, const float* volume, float* pixels) const;
  void project_back(Range run, const float* pixels, float* volume) const;

 private:
  [[nodiscard]] ProjectorCall rays_of(Range run) const;

  Queue& queue_;
  FineViews fine_;
  ProjectorCall part_;
  Index batch_;
  QueueArray<kernels::RayLattice> lattices_;
  Memory rays_;
};

}  // namespace conebeam
