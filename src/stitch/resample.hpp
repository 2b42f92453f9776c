#pragma once

// Cubic interpolation between volumes whose slices are parallel. It first blends four slices, and
// then interpolates within the result. No value is ever drawn from outside a field.

#include <functional>
#include <span>

#include "geometry/eigen.hpp"

namespace conebeam::stitching {

/// Maps the indices of one volume to those of another. It must not mix z with x or y.
using IndexMap = Eigen::Affine3d;

/// What a point gets if it is inside the field, but some of the voxels around it are not.
enum class NearBoundary { nothing, nearest_voxel };

/// A volume that is read slice by slice, whose voxels beyond the field hold `outside`.
struct Slices {
  Size3 size;
  /// The result need only last until the next call.
  std::function<std::span<const float>(Index z)> at;
};

/// Fills slice z of another volume, which is `width` voxels wide. Voxels that get no value hold
/// `outside`. `scratch` must have room for a slice of the source.
void resample(const Slices& source, const IndexMap& to_source, NearBoundary rule, Index z,
              Index width, std::span<float> out, std::span<float> scratch);

}  // namespace conebeam::stitching
