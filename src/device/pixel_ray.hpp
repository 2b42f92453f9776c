#pragma once

// A pixel's ray, found from a projection matrix alone, for element kernels that walk along it.

#include <algorithm>
#include <cmath>

#include "device/ray_pass.hpp"

namespace conebeam {

/// A coordinate of a ray, as a function of the plane of voxels that the ray has reached.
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

/// A run of planes or pixels, which linear conditions cut down.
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
/// row − v · depth = 0 meet, for cone and parallel beams alike. It steps along axis a, and b and c
/// are the axes across it.
struct PixelRay {
  LinearForm u_plane;
  LinearForm v_plane;
  Vec3 direction;  ///< Of any length and sign.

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

  /// Its coordinate along axis b, as a function of that along axis a. Axis c is the third.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Line<double> coordinate(int a, int b) const {
    const int c = 3 - a - b;
    // This sum of the two planes has no term in c.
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
  int first_slice;  ///< In the whole grid.

  [[nodiscard]] CONEBEAM_HOST_DEVICE int size(int axis) const {
    return axis == 0 ? width : axis == 1 ? height : slices;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE Index stride(int axis) const {
    return axis == 0 ? 1 : axis == 1 ? width : Index{width} * height;
  }

  /// A matrix of the whole grid's voxel indices, made to take the slab's.
  [[nodiscard]] CONEBEAM_HOST_DEVICE ProjectionMatrix local(const ProjectionMatrix& matrix) const {
    const auto shifted = [&](const LinearForm& form) {
      return LinearForm{form.gradient, form({0, 0, double(first_slice)})};
    };
    return {shifted(matrix.column), shifted(matrix.row), shifted(matrix.depth)};
  }
};

}  // namespace conebeam
