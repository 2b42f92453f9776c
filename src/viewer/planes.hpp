#pragma once

// Cutting planes out of images that may be far larger than memory.

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "conebeam/grid.hpp"
#include "conebeam/scan.hpp"

namespace conebeam::viewer {

/// A volume, or anything else that is shown like one. Its slices are the source's views.
struct Images {
  Grid grid;
  std::shared_ptr<const ProjectionSource> source;
  Index phases = 1;
  /// If there is an exposure, the samples are intensities, and are shown as line integrals.
  std::shared_ptr<const Exposure> exposure{};
};

/// Images that own their voxels.
Images images_in_memory(const Grid& grid, std::vector<float> voxels);

/// Returns the two axes that lie in the plane perpendicular to `axis`.
constexpr std::array<int, 2> axes_within(int axis) {
  return {axis == 0 ? 1 : 0, axis == 2 ? 1 : 2};
}

/// What a pane is to show. Its lengths are in mm along a grid's axes, from the grid's centre.
struct PlaneQuery {
  int axis = 2;
  double at = 0;
  /// The least and the greatest place along each axis within the plane. Default: all of it.
  std::optional<std::array<double, 4>> box;
  std::array<double, 2> pixels{};  ///< The width and height of the box on the screen.
};

/// Evenly spaced voxels of one plane of a grid.
struct Plane {
  int axis = 2;
  Index index = 0;
  std::array<Index, 2> first{};
  std::array<Index, 2> step{};
  std::array<Index, 2> size{};
};

/// Chooses the voxels to show: about as many as the screen has pixels, and at most 2048 along each
/// side.
Plane choose_plane(const Grid& grid, const PlaneQuery& query);

/// What one reading may use.
struct ReadingLimits {
  int threads = 0;
  Index memory = 0;                 ///< In bytes, for the rows that are being read.
  std::function<bool()> cancelled;  ///< It may be called on any thread.
};

/// For each voxel of a plane of `grid`, returns the nearest value of the images, or NaN beyond
/// them. Only the rows that hold those values are read.
std::vector<float> read_plane(const Images& images, Index phase, const Grid& grid,
                              const Plane& plane, const ReadingLimits& limits);

/// Returns the maximum intensity projection along each axis, as images that are one voxel thick.
std::array<Images, 3> project_maxima(const Images& images, const ReadingLimits& limits,
                                     const std::function<void(double)>& on_progress);

}  // namespace conebeam::viewer
