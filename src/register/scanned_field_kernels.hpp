#pragma once

// The element kernels that find a volume's scanned field, and keep its edge out of a registration.

#include "register/warp_kernels.hpp"

namespace conebeam::kernels {

/// The voxels of one row from `begin` up to `end`.
struct RowSpan {
  int begin = 0;
  int end = 0;

  [[nodiscard]] constexpr bool empty() const { return begin >= end; }
};

/// A convex set of a grid's voxels, as one span for each row.
struct RowSpans {
  const RowSpan* rows;
  int size[3];

  /// Whether the nearest voxel of the grid is in the set.
  [[nodiscard]] CONEBEAM_HOST_DEVICE bool holds(const float (&p)[3]) const {
    int v[3];
    for (int a = 0; a < 3; ++a)
      v[a] =
          p[a] > 0 ? (p[a] < float(size[a] - 1) ? int(std::floor(p[a] + 0.5F)) : size[a] - 1) : 0;
    const RowSpan span = rows[Index{v[2]} * size[1] + v[1]];
    return v[0] >= span.begin && v[0] < span.end;
  }
};

/// Finds what is left of each row without the fill at its two ends. The box is {y, z, 1}. A fill
/// that is NaN stands for any NaN.
struct FindSpans {
  RowSpan* rows;
  Image image;
  float fill;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* row = image.values + e.at * image.size[0];
    const auto is_fill = [&](int x) {
      return std::isnan(fill) ? std::isnan(row[x]) : row[x] == fill;
    };
    RowSpan span{0, image.size[0]};
    while (!span.empty() && is_fill(span.begin)) ++span.begin;
    while (!span.empty() && is_fill(span.end - 1)) --span.end;
    rows[e.at] = span;
  }
};

/// Reads the first and the last value of each span, or NaN where that is on a face of the grid.
struct ReadSpanEnds {
  float* ends;
  const RowSpan* rows;
  Image image;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* row = image.values + e.at * image.size[0];
    const RowSpan span = rows[e.at];
    ends[2 * e.at] = !span.empty() && span.begin > 0 ? row[span.begin] : NAN;
    ends[2 * e.at + 1] = !span.empty() && span.end < image.size[0] ? row[span.end - 1] : NAN;
  }
};

/// Copies a volume, perhaps onto itself, with one value for all that is outside the field.
struct ReplaceFill {
  float* out;
  const float* in;
  RowSpans field;
  float value;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    out[e.at] = field.holds({float(e.x), float(e.y), float(e.z)}) ? in[e.at] : value;
  }
};

/// Gives each voxel outside the field the value of the first voxel within the field on the straight
/// line to `middle`. A blur then finds no step at the edge.
struct ExtendField {
  float* voxels;
  RowSpans field;
  float middle[3];  ///< A voxel in the field.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float outer[]{float(e.x), float(e.y), float(e.z)};
    if (field.holds(outer)) return;
    float inner[]{middle[0], middle[1], middle[2]};
    for (int halving = 0; halving < 10; ++halving) {
      float between[3];
      for (int a = 0; a < 3; ++a) between[a] = (inner[a] + outer[a]) / 2;
      const bool within = field.holds(between);
      for (int a = 0; a < 3; ++a) (within ? inner[a] : outer[a]) = between[a];
    }
    voxels[e.at] = Image{voxels, {field.size[0], field.size[1], field.size[2]}}.nearest(inner);
  }
};

/// Excludes the samples that are outside the field, or within a margin of its edge.
struct MaskByField {
  float* included;
  RowSpans field;
  IndexMap index_map;
  float margin[3];  ///< In voxels.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float p[3];
    index_map(e, p);
    for (int side = 0; side < 6; ++side) {
      float q[]{p[0], p[1], p[2]};
      q[side / 2] += side % 2 == 0 ? margin[side / 2] : -margin[side / 2];
      if (!field.holds(q)) included[e.at] = 0;
    }
  }
};

using scanned_field_list =
    KernelList<FindSpans, ReadSpanEnds, ReplaceFill, ExtendField, MaskByField>;

}  // namespace conebeam::kernels
