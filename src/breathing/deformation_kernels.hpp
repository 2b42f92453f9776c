#pragma once

// Kernels that warp volumes with the breathing cycle. All grids here have the same axes, and
// vectors are in mm along those axes.

#include <cmath>

#include "device/element.hpp"

namespace conebeam::breathing {

/// A value that repeats with each breath is a Fourier series in the phase. Its terms are the mean,
/// and then a cosine and a sine for each harmonic. The cosines and sines are called waves.
inline constexpr int harmonics = 3;
inline constexpr int waves = 2 * harmonics;
inline constexpr int terms = 1 + waves;

struct TermWeights {
  float of[terms];
};

struct Point {
  float at[3];
};

/// Maps the indices of one grid to those of another.
struct Rescaling {
  float scale[3];
  float offset[3];

  CONEBEAM_HOST_DEVICE Point operator()(Point p) const {
    for (int a = 0; a < 3; ++a) p.at[a] = scale[a] * p.at[a] + offset[a];
    return p;
  }
  CONEBEAM_HOST_DEVICE Point operator()(Element e) const {
    return (*this)(Point{{float(e.x), float(e.y), float(e.z)}});
  }
};

/// Values on a grid, which are continued beyond it by repeating its faces.
struct Samples {
  const float* values;
  int size[3];

  /// Interpolates trilinearly, for `count` values that are stored together at each point.
  template <int count>
  CONEBEAM_HOST_DEVICE void linear(Point p, float* out) const {
    const float* first = values;
    float t[3];
    Index next[3];
    Index stride = count;
    for (int a = 0; a < 3; stride *= size[a++]) {
      const int whole = split(p.at[a], a, t[a]);
      first += whole * stride;
      next[a] = whole + 1 < size[a] ? stride : 0;
    }
    for (int i = 0; i < count; ++i) {
      const auto line = [&](const float* v) { return v[i] + t[0] * (v[i + next[0]] - v[i]); };
      const auto plane = [&](const float* v) {
        const float near = line(v);
        return near + t[1] * (line(v + next[1]) - near);
      };
      const float near = plane(first);
      out[i] = near + t[2] * (plane(first + next[2]) - near);
    }
  }

  /// Cubic convolution (Keys, IEEE Trans. ASSP 29, 1153, 1981). Linear interpolation would blur
  /// whatever moves by a fraction of a voxel.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float cubic(Point p) const {
    float weights[3][4];
    int whole[3];
    for (int a = 0; a < 3; ++a) {
      float t = 0;
      whole[a] = split(p.at[a], a, t);
      const float s = 1 - t;
      weights[a][0] = -0.5F * t * s * s;
      weights[a][3] = -0.5F * t * t * s;
      weights[a][1] = s - 2 * weights[a][0] + weights[a][3];
      weights[a][2] = t - 2 * weights[a][3] + weights[a][0];
    }
    const auto tap = [&](int a, int k) {
      const int index = whole[a] + k - 1;
      return index < 0 ? 0 : index < size[a] ? index : size[a] - 1;
    };
    const auto sum_lines = [&](const auto& column) {
      float columns[4]{};
      for (int k = 0; k < 4; ++k) {
        for (int j = 0; j < 4; ++j) {
          const float* line = values + (Index{tap(2, k)} * size[1] + tap(1, j)) * size[0];
          const float weight = weights[2][k] * weights[1][j];
          for (int i = 0; i < 4; ++i) columns[i] += weight * line[column(i)];
        }
      }
      float sum = 0;
      for (int i = 0; i < 4; ++i) sum += weights[0][i] * columns[i];
      return sum;
    };
    // Away from the faces the four taps along x lie side by side, and a CPU loads them at once.
    if (whole[0] >= 1 && whole[0] + 2 < size[0]) {
      return sum_lines([first = Index{whole[0] - 1}](int i) { return first + i; });
    }
    return sum_lines([&](int i) { return tap(0, i); });
  }

  /// Clamps a coordinate to the grid, and splits it into its whole part and its fraction.
  CONEBEAM_HOST_DEVICE int split(float place, int axis, float& rest) const {
    const auto last = float(size[axis] - 1);
    const float within = place > 0 ? (place < last ? place : last) : 0;
    const int whole = int(within);
    rest = within - float(whole);
    return whole;
  }
};

/// Displaces an element by a vector field, and returns its position in a source volume's indices.
struct Displacement {
  Samples field;
  Rescaling to_lattice;
  Rescaling to_source;
  float voxels_per_mm[3];

  CONEBEAM_HOST_DEVICE Point operator()(Element e) const {
    float vector[3];
    field.linear<3>(to_lattice(e), vector);
    Point p = to_source(e);
    for (int a = 0; a < 3; ++a) p.at[a] += voxels_per_mm[a] * vector[a];
    return p;
  }
};

/// The weighted sum of some arrays, which lie `stride` apart.
struct SumTerms {
  float* out;
  const float* arrays;
  Index stride;
  int count;
  TermWeights weights;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float sum = 0;
    for (int k = 0; k < count; ++k) sum += weights.of[k] * arrays[k * stride + e.at];
    out[e.at] = sum;
  }
};

/// The inverse w of a field v, by the fixed-point iteration w(x) = −v(x + w(x)) (Chen et al., Med.
/// Phys. 35, 81, 2008). The steps are damped, so that the iteration also converges where tissue
/// stretches much.
struct InvertField {
  float* out;
  Samples field;
  float nodes_per_mm[3];

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float w[3]{};
    for (int iteration = 0; iteration < 8; ++iteration) {
      Point p{{float(e.x), float(e.y), float(e.z)}};
      for (int a = 0; a < 3; ++a) p.at[a] += nodes_per_mm[a] * w[a];
      float v[3];
      field.linear<3>(p, v);
      for (int a = 0; a < 3; ++a) w[a] -= 0.7F * (w[a] + v[a]);
    }
    for (int a = 0; a < 3; ++a) out[3 * e.at + a] = w[a];
  }
};

/// Shortens the vectors that would lead further out of the heights that all views see.
struct ConfineField {
  float* field;
  const float* heights;  ///< The lowest and the highest z index for each column of nodes.
  int width;
  float spacing;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* ends = heights + 2 * (Index{e.y} * width + e.x);
    const float down = std::fmin(ends[0] - float(e.z), 0.0F) * spacing;
    const float up = std::fmax(ends[1] - float(e.z), 0.0F) * spacing;
    float& rise = field[3 * e.at + 2];
    rise = std::fmin(std::fmax(rise, down), up);
  }
};

/// A field's vectors at the nodes of another lattice.
struct ResampleField {
  float* out;
  Samples field;
  Rescaling to_lattice;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    field.linear<3>(to_lattice(e), out + 3 * e.at);
  }
};

/// A volume's values on another grid.
struct ResampleVolume {
  float* out;
  Samples source;
  Rescaling to_source;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { out[e.at] = source.cubic(to_source(e)); }
};

/// Adds a warped volume to some sums, which lie `stride` apart, with a weight for each.
struct AddWarped {
  float* sums;
  Index stride;
  int count;
  TermWeights weights;
  Samples source;
  Displacement place;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float value = source.cubic(place(e));
    for (int k = 0; k < count; ++k) sums[k * stride + e.at] += weights.of[k] * value;
  }
};

/// Warps a volume, together with an optional `addition` on a coarser grid.
struct Warp {
  float* out;
  Samples source;
  Displacement place;
  Samples addition{};
  Rescaling to_addition{};

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const Point p = place(e);
    float more = 0;
    if (addition.values != nullptr) addition.linear<1>(to_addition(p), &more);
    out[e.at] = source.cubic(p) + more;
  }
};

}  // namespace conebeam::breathing

namespace conebeam::kernels {
using deformation_list =
    KernelList<breathing::SumTerms, breathing::InvertField, breathing::ConfineField,
               breathing::ResampleField, breathing::ResampleVolume, breathing::AddWarped,
               breathing::Warp>;
}
