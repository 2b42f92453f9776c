#pragma once

// The rays of a Projection, in the form that the projectors' kernels take.
//
// The projector is Joseph's (IEEE Trans. Med. Imaging 1, 192, 1982). A ray steps along the axis a
// that is closest to its direction. In each plane of voxels across that axis it takes a bilinear
// sample, which it weights by its length from one plane to the next.
//
// Voxels and pixels are both counted from the middle of their arrays, which keeps floats accurate
// however far away the source is. A ray's direction d and its moment about the grid's middle are
// both linear in its pixel's coordinates, for cone and parallel beams alike.

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "device/host_device.hpp"
#include "device/projection.hpp"

namespace conebeam {

/// A linear function of a pixel's coordinates. Explicit FMAs make it round alike in every kernel.
struct RayForm {
  float per_column = 0;
  float per_row = 0;
  float constant = 0;

  CONEBEAM_HOST_DEVICE float operator()(float column, float row) const {
    return std::fma(per_column, column, std::fma(per_row, row, constant));
  }
};

/// A linear function of a point (a, b, c).
struct PointForm {
  float gradient[3];
  float constant;

  CONEBEAM_HOST_DEVICE float operator()(float a, float b, float c) const {
    return gradient[0] * a + gradient[1] * b + gradient[2] * c + constant;
  }
};

/// a + s b
CONEBEAM_HOST_DEVICE inline RayForm add(RayForm a, float s, RayForm b) {
  return {a.per_column + s * b.per_column, a.per_row + s * b.per_row, a.constant + s * b.constant};
}

/// A ray steps along the axis for which |d| times this factor is largest. The factors differ
/// slightly, so that rounding does not decide the axis of a ray at exactly 45°.
CONEBEAM_HOST_DEVICE constexpr float axis_bias(int axis) { return 1.0F - float(axis) * 0.000'731F; }

/// The axes b and c within the planes across axis a, in the order in which voxels are stored.
CONEBEAM_HOST_DEVICE constexpr int first_across(int axis) { return axis == 0 ? 1 : 0; }
CONEBEAM_HOST_DEVICE constexpr int second_across(int axis) { return axis == 2 ? 1 : 2; }

/// A pass is the set of rays of one flat view, or of one facet of a curved view, that step along
/// the same axis a in the same direction. In the plane at a, a ray's coordinate along b or c is
/// (offset + a · slope) / along.
struct RayPass {
  int view;
  int axis;
  /// |d_a| for the pass's own rays. The direction d is scaled so that this is at most 1.
  RayForm along;
  RayForm slopes[2];  ///< d_b and d_c, times the sign of d_a.
  /// The moments p_b d_a − p_a d_b and p_c d_a − p_a d_c of a point p of the ray, times the sign of
  /// d_a.
  RayForm offsets[2];
  RayForm in_mm[3];  ///< The components of d in world coordinates.

  Range planes;  ///< The planes that lie ahead of the source.
  /// With `rows`, the bounding box of the pass's pixels. Both count from the detector's first
  /// pixel.
  Range columns;
  Range rows;

  /// The view's matrix. Depths are positive ahead of the source.
  PointForm to_column;
  PointForm to_row;
  PointForm to_depth;

  /// Whether a column is within the bounding box. Outside it, a facet's forms describe no real
  /// rays.
  [[nodiscard]] CONEBEAM_HOST_DEVICE bool spans(int column) const {
    return column >= columns.begin && column < columns.end;
  }

  /// Whether a ray within the box is one of this pass's. Ties go to the lower axis.
  [[nodiscard]] CONEBEAM_HOST_DEVICE bool owns(float column, float row) const {
    const float own = axis_bias(axis) * along(column, row);
    const float b = axis_bias(first_across(axis)) * std::fabs(slopes[0](column, row));
    const float c = axis_bias(second_across(axis)) * std::fabs(slopes[1](column, row));
    // Non-negative floats sort as their bits do, and for integers x > y means x ≥ y + 1.
    const auto bits = [](float value) { return std::bit_cast<int>(value); };
    return bits(own) >= std::max(bits(b) + (axis > 0 ? 1 : 0), bits(c) + (axis > 1 ? 1 : 0));
  }

  /// In the plane at a, the signed distance from `place` to a ray, times `along`. The distance is
  /// along b for k = 0, and along c for k = 1.
  [[nodiscard]] CONEBEAM_HOST_DEVICE RayForm miss(int k, float a, float place) const {
    return add(add(offsets[k], a, slopes[k]), -place, along);
  }

  /// |d| in mm. Divided by `along`, it is the ray's length from one plane to the next.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float length(float column, float row) const {
    return std::sqrt(square_length(column, row));
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float square_length(float column, float row) const {
    float square = 0;
    for (const RayForm& form : in_mm) square += form(column, row) * form(column, row);
    return square;
  }
};

/// The passes that step along one axis, in the order of their views. Each ray belongs to exactly
/// one pass of the three axes.
std::vector<RayPass> passes_along(int axis, const Projection& part);

/// The same passes, sorted so that matching facets of neighbouring views are adjacent. Such facets
/// meet nearly the same voxels.
std::vector<RayPass> passes_by_facet(int axis, const Projection& part);

/// The coordinate of an array's first element, measured from the array's middle.
CONEBEAM_HOST_DEVICE constexpr float first_coordinate(Index size) {
  return -0.5F * float(size - 1);
}

}  // namespace conebeam
