#pragma once

// Finds a pixel's ray from a projection matrix alone, for element kernels that step along rays.

#include <algorithm>
#include <cmath>

#include "device/ray_pass.hpp"

namespace conebeam {

/// One coordinate of a ray, as a linear function of the index of a plane of voxels.
template <class Real>
struct Line {
  Real offset;
  Real slope;

  CONEBEAM_HOST_DEVICE Real operator()(Real plane) const { return offset + slope * plane; }

  template <class Other>
  [[nodiscard]] CONEBEAM_HOST_DEVICE Line<Other> as() const {
    return {Other(offset), Other(slope)};
  }
};

/// The plane or pixel indices from `first` to `last` inclusive, which linear inequalities narrow.
struct IndexRun {
  double first;
  double last;

  /// Keeps the indices at which sign · (line − bound) is not negative.
  CONEBEAM_HOST_DEVICE void keep(double sign, Line<double> line, double bound) {
    const double at_zero = sign * (line.offset - bound);
    const double slope = sign * line.slope;
    if (slope > 0) first = std::max(first, std::min(std::ceil(-at_zero / slope), last + 1));
    if (slope < 0) last = std::min(last, std::max(std::floor(-at_zero / slope), first - 1));
    if (slope == 0 && at_zero < 0) last = first - 1;
  }
};

/// The ray of pixel (u, v) is the line in which the planes column − u · depth = 0 and
/// row − v · depth = 0 meet, for cone and parallel beams alike. Below, a is the axis that the ray
/// steps along, and b and c are the other two.
struct PixelRay {
  LinearForm u_plane;
  LinearForm v_plane;
  Vec3 direction;  ///< Its length and sign are arbitrary.

  CONEBEAM_HOST_DEVICE PixelRay(const ProjectionMatrix& matrix, double u, double v)
      : u_plane(matrix.column + -u * matrix.depth),
        v_plane(matrix.row + -v * matrix.depth),
        direction(cross(u_plane.gradient, v_plane.gradient)) {}

  /// The axis that Joseph's projector steps along.
  [[nodiscard]] CONEBEAM_HOST_DEVICE int fastest_axis() const {
    const auto speed = [&](int a) { return axis_bias(a) * std::fabs(direction[a]); };
    const int of_two = speed(1) > speed(0) ? 1 : 0;
    return speed(2) > speed(of_two) ? 2 : of_two;
  }

  /// The ray's coordinate along axis b, as a function of its coordinate along axis a.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Line<double> coordinate(int a, int b) const {
    const int c = 3 - a - b;
    // This combination of the two planes eliminates the third axis, c.
    const LinearForm plane = v_plane.gradient[c] * u_plane + -u_plane.gradient[c] * v_plane;
    const double scale = -1 / plane.gradient[b];
    return {scale * plane.offset, scale * plane.gradient[a]};
  }
};

/// Some slices of a volume in a queue's memory.
struct VolumeSlab {
  const float* voxels;
  int width;
  int height;
  int slices;
  int first_slice;  ///< The index of the slab's first slice in the whole grid.

  [[nodiscard]] CONEBEAM_HOST_DEVICE int size(int axis) const {
    return axis == 0 ? width : axis == 1 ? height : slices;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE Index stride(int axis) const {
    return axis == 0 ? 1 : axis == 1 ? width : Index{width} * height;
  }

  /// Converts a matrix that takes the whole grid's voxel indices into one that takes the slab's.
  [[nodiscard]] CONEBEAM_HOST_DEVICE ProjectionMatrix local(const ProjectionMatrix& matrix) const {
    const auto shifted = [&](const LinearForm& form) {
      return LinearForm{form.gradient, form({0, 0, double(first_slice)})};
    };
    return {shifted(matrix.column), shifted(matrix.row), shifted(matrix.depth)};
  }
};

}  // namespace conebeam
