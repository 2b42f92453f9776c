#pragma once

// The three steps of normalised metal artefact reduction on a view: find the rays that meet metal,
// project the prior along them, and interpolate across them.

#include <algorithm>
#include <cmath>

#include "views/stack.hpp"

namespace conebeam::kernels {

/// A position or a displacement, in voxel indices.
struct VoxelVector {
  float x, y, z;

  CONEBEAM_HOST_DEVICE VoxelVector operator+(VoxelVector b) const {
    return {x + b.x, y + b.y, z + b.z};
  }
  CONEBEAM_HOST_DEVICE VoxelVector operator*(float s) const { return {s * x, s * y, s * z}; }
  [[nodiscard]] CONEBEAM_HOST_DEVICE float length() const {
    return std::sqrt(x * x + y * y + z * z);
  }
};

/// The two neighbours of a position along one axis of a volume, clamped to the volume's ends.
struct VoxelPair {
  int first;
  int step;     ///< The offset to the second neighbour, which is 0 or 1.
  float share;  ///< The weight of the second neighbour.

  CONEBEAM_HOST_DEVICE VoxelPair(float place, int size) {
    const float inside = std::min(std::max(place, 0.0F), float(size - 1));
    first = int(inside);
    step = first + 1 < size ? 1 : 0;
    share = inside - float(first);
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float blend(float a, float b) const {
    return a + share * (b - a);
  }
};

/// A volume of fewer than 2³¹ voxels.
struct VoxelBox {
  const float* voxels;
  int width, height, slices;

  /// The value of the nearest voxel.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float nearest(VoxelVector place) const {
    const auto index = [](float at, int size) {
      return std::min(int(std::max(at + 0.5F, 0.0F)), size - 1);
    };
    return voxels[(index(place.z, slices) * height + index(place.y, height)) * width +
                  index(place.x, width)];
  }

  /// The trilinear value.
  CONEBEAM_HOST_DEVICE float operator()(VoxelVector place) const {
    const VoxelPair x(place.x, width);
    const VoxelPair y(place.y, height);
    const VoxelPair z(place.z, slices);
    const auto in_row = [&](int row) {
      const int first = row * width + x.first;
      return x.blend(voxels[first], voxels[first + x.step]);
    };
    const auto in_slice = [&](int slice) {
      const int row = slice * height + y.first;
      return y.blend(in_row(row), in_row(row + y.step));
    };
    return z.blend(in_slice(z.first), in_slice(z.first + z.step));
  }
};

/// The points `through` + t · `direction`, for t from `from` to `to`.
struct VoxelRay {
  VoxelVector through;
  VoxelVector direction;  ///< Of unit length.
  float from = -1e9F;
  float to = 1e9F;

  /// Clips the ray to the part where one coordinate, offset + t · slope, is in [first, last].
  CONEBEAM_HOST_DEVICE void clip(float offset, float slope, float first, float last) {
    const float per_voxel = 1 / (std::fabs(slope) > 1e-12F ? slope : 1e-12F);
    const float low = (first - offset) * per_voxel;
    const float high = (last - offset) * per_voxel;
    from = std::max(from, std::min(low, high));
    to = std::min(to, std::max(low, high));
  }
};

/// The rays of one view, for a flat or a curved detector.
struct ViewRays {
  VoxelVector source;  ///< For a parallel beam, the direction towards it.
  VoxelVector first_pixel;
  VoxelVector column_step;  ///< At the first pixel.
  VoxelVector row_step;
  VoxelVector inwards;  ///< Points to the cylinder's axis, and is as long as `column_step`.
  float bend;           ///< The angle between columns in radians, or 0 for a flat detector.
  int parallel;

  CONEBEAM_HOST_DEVICE VoxelRay operator()(int column, Index row) const {
    VoxelVector pixel = first_pixel + row_step * float(row);
    if (bend == 0) {
      pixel = pixel + column_step * float(column);
    } else {
      const float angle = bend * float(column);
      pixel =
          pixel + column_step * (std::sin(angle) / bend) + inwards * ((1 - std::cos(angle)) / bend);
    }
    const VoxelVector way = parallel != 0 ? source : source + pixel * -1;
    return {pixel, way * (1 / way.length())};
  }
};

/// Marks the rays that pass within `margin` of the metal. Each step along a ray is as long as the
/// distance to the metal allows, which is sphere tracing (Hart, Visual Computer 12, 527, 1996).
struct TraceMetal {
  Stack in;
  const ViewRays* rays;
  VoxelBox distance;
  float margin;
  int* trace;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    VoxelRay ray = rays[in.views[e.z]](e.x, in.rows.begin + e.y);
    ray.clip(ray.through.x, ray.direction.x, 0, float(distance.width - 1));
    ray.clip(ray.through.y, ray.direction.y, 0, float(distance.height - 1));
    ray.clip(ray.through.z, ray.direction.z, 0, float(distance.slices - 1));
    const VoxelVector entry = ray.through + ray.direction * ray.from;
    float clearance = 0;
    for (float t = 0; t < ray.to - ray.from && clearance >= 0;) {
      // Far from the metal, the nearest voxel is accurate enough, as it is under one voxel away.
      const VoxelVector place = entry + ray.direction * t;
      clearance = distance.nearest(place) - 1 - margin;
      if (clearance < 1) clearance = distance(place) - margin;
      t += std::max(clearance, 0.5F);
    }
    trace[e.at] = clearance < 0 ? 1 : 0;
  }
};

/// The prior's line integrals for a Stack. The prior is coarser than the pixels, so they are stored
/// only at nodes, in every `spacing`th column and row, and interpolated bilinearly.
struct PriorViews {
  int spacing;
  int first_row;  ///< The detector row of the first node, divided by the spacing.
  int columns;    ///< The number of nodes in a row.
  int rows;
  float* nodes;

  CONEBEAM_HOST_DEVICE float operator()(int column, int row, int view) const {
    const Index first =
        (Index{view} * rows + row / spacing - first_row) * columns + column / spacing;
    const float right = float(column % spacing) / float(spacing);
    const float down = float(row % spacing) / float(spacing);
    const auto in_row = [&](Index k) { return nodes[k] + right * (nodes[k + 1] - nodes[k]); };
    return (1 - down) * in_row(first) + down * in_row(first + columns);
  }
};

/// Forward-projects the prior by Joseph's method, for the nodes near the trace. The prior continues
/// beyond its first and last slices, as a body does, and has air beyond its other faces.
struct ProjectPrior {
  Stack in;
  const ViewRays* rays;
  const int* trace;
  VoxelBox prior;      ///< If its voxels are null, the prior is all air.
  VoxelVector corner;  ///< The origin of the rays' frame, in the prior's voxel indices.
  VoxelVector voxel;   ///< In mm.
  PriorViews out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int column = e.x * out.spacing;
    const int row = (out.first_row + e.y) * out.spacing;
    const bool wanted =
        prior.voxels != nullptr && is_near_trace(column, row - int(in.rows.begin), e.z);
    out.nodes[e.at] = wanted ? integral(rays[in.views[e.z]](column, row)) : 0;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE bool is_near_trace(int x, int y, int z) const {
    const int last_column = std::min(x + out.spacing, in.columns - 1);
    const int last_row = std::min(y + out.spacing, int(in.rows.size()) - 1);
    for (int row = std::max(y - out.spacing, 0); row <= last_row; ++row) {
      for (int column = std::max(x - out.spacing, 0); column <= last_column; ++column) {
        if (trace[in.at(column, row, z)] != 0) return true;
      }
    }
    return false;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float integral(const VoxelRay& ray) const {
    // The ray steps from plane to plane along axis a, which is x or y. Axis b is the other.
    const bool along_x = std::fabs(ray.direction.x) > std::fabs(ray.direction.y);
    const VoxelVector step = ray.direction * (1 / (along_x ? ray.direction.x : ray.direction.y));
    const VoxelVector point = ray.through + corner;
    const VoxelVector start = point + step * -(along_x ? point.x : point.y);
    const float b = along_x ? start.y : start.x;
    const float b_step = along_x ? step.y : step.x;
    const int b_size = along_x ? prior.height : prior.width;
    const int a_stride = along_x ? 1 : prior.width;
    const int b_stride = along_x ? prior.width : 1;

    VoxelRay planes{start, step, 0, float((along_x ? prior.width : prior.height) - 1)};
    planes.clip(b, b_step, 0.5F, float(b_size) - 1.5F);
    if (!(planes.from <= planes.to)) return 0;
    float sum = 0;
    for (int a = int(std::ceil(planes.from)); a <= int(planes.to); ++a) {
      const float across = b + float(a) * b_step;
      const auto before = int(across);
      const VoxelPair z(start.z + float(a) * step.z, prior.slices);
      const auto in_slice = [&](int slice) {
        const int k = slice * prior.width * prior.height + a * a_stride + before * b_stride;
        return prior.voxels[k] +
               (across - float(before)) * (prior.voxels[k + b_stride] - prior.voxels[k]);
      };
      sum += z.blend(in_slice(z.first), in_slice(z.first + z.step));
    }
    return sum * VoxelVector{step.x * voxel.x, step.y * voxel.y, step.z * voxel.z}.length();
  }
};

/// Replaces each line integral p in the trace (Meyer et al., Med. Phys. 37, 5482, 2010). With q for
/// the prior's line integral, the ratio (p + c) / (q + c) is nearly flat, so it is interpolated
/// from the trace's rim, and multiplied by q + c again. The constant c keeps the ratio finite in
/// air.
///
/// The error of a linear interpolation grows with the product of the distances to its two ends. So
/// the interpolations along the row and the column are weighted by the inverses of these products.
struct BridgeTrace {
  static constexpr float c = 0.5F;  ///< The line integral of 25 mm of water in a clinical beam.

  Stack in;
  const int* trace;
  PriorViews prior;
  int skipped;      ///< The number of margin rows above the first output row.
  int reach;        ///< How many rows away the rim is sought.
  float row_pitch;  ///< The row pitch divided by the column pitch.
  float* out;

  /// The first pixel outside the trace in one direction.
  struct Rim {
    float distance = 0;  ///< In pixels, or 0 if there is none.
    float ratio = 1;
  };

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int y = skipped + e.y;
    const Index at = in.at(e.x, y, e.z);
    out[e.at] = trace[at] != 0 ? ratio_at(e.x, y, e.z) * expected(e.x, y, e.z) - c : in.samples[at];
  }

  /// The denominator q + c of the ratio.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float expected(int x, int y, int z) const {
    return std::max(prior(x, int(in.rows.begin) + y, z), 0.0F) + c;
  }

  /// Searches from a pixel for the rim, in at most `most` steps of `right` columns and `down` rows.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Rim find_rim(Element from, int right, int down,
                                                  int most) const {
    Index at = from.at;
    for (int k = 1; k <= most; ++k) {
      at += down * in.columns + right;
      if (trace[at] != 0) continue;
      if (!is_good(in.samples[at])) break;
      return {float(k),
              (in.samples[at] + c) / expected(from.x + k * right, from.y + k * down, from.z)};
    }
    return {};
  }

  CONEBEAM_HOST_DEVICE static float between(Rim a, Rim b) {
    if (a.distance == 0 || b.distance == 0) return a.distance == 0 ? b.ratio : a.ratio;
    return (a.ratio * b.distance + b.ratio * a.distance) / (a.distance + b.distance);
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float ratio_at(int x, int y, int z) const {
    const Element pixel{x, y, z, in.at(x, y, z)};
    const Rim left = find_rim(pixel, -1, 0, x);
    const Rim right = find_rim(pixel, 1, 0, in.columns - 1 - x);
    const float in_row = between(left, right);
    const Rim up = find_rim(pixel, 0, -1, std::min(y, reach));
    if (up.distance == 0) return in_row;
    const Rim down = find_rim(pixel, 0, 1, std::min(int(in.rows.size()) - 1 - y, reach));
    if (down.distance == 0) return in_row;

    // The column's weight fades towards the search limit, since a sudden cut-off would draw an
    // edge.
    const float fade =
        std::min(2 - 2 * std::max(up.distance, down.distance) / float(reach + 1), 1.0F);
    const float row_error = (left.distance > 0 ? left.distance : float(in.columns)) *
                            (right.distance > 0 ? right.distance : float(in.columns));
    const float column_error = up.distance * down.distance * row_pitch * row_pitch / fade;
    return in_row + (between(up, down) - in_row) * row_error / (row_error + column_error);
  }
};

using metal_list = KernelList<TraceMetal, ProjectPrior, BridgeTrace>;

}  // namespace conebeam::kernels
