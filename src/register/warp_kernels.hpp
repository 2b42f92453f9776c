#pragma once

// The element kernels of registration. A field of vectors is three arrays, `stride` apart.

#include <cmath>

#include "device/arithmetic_kernels.hpp"
#include "device/joint_samples.hpp"

namespace conebeam::kernels {

/// An affine map, as a 3 × 4 matrix. `linear` leaves out its translation.
struct AffineMap {
  float rows[3][4];

  [[nodiscard]] CONEBEAM_HOST_DEVICE float linear(int i, const float (&v)[3]) const {
    return rows[i][0] * v[0] + rows[i][1] * v[1] + rows[i][2] * v[2];
  }
  [[nodiscard]] CONEBEAM_HOST_DEVICE float of(int i, Element e) const {
    return linear(i, {float(e.x), float(e.y), float(e.z)}) + rows[i][3];
  }
};

/// The derivatives of cubic_weights().
CONEBEAM_HOST_DEVICE inline void cubic_slopes(float t, float (&w)[4]) {
  const float s = 1 - t;
  w[0] = -0.5F * s * s;
  w[3] = 0.5F * t * t;
  w[1] = 3 * w[3] - 2 * t;
  w[2] = 3 * w[0] + 2 * s;
}

/// Values on a grid.
struct Image {
  const float* values;
  int size[3];

  /// As in ITK, a voxel reaches half a step beyond its middle.
  [[nodiscard]] CONEBEAM_HOST_DEVICE bool holds(const float (&p)[3]) const {
    for (int a = 0; a < 3; ++a) {
      if (!(p[a] >= -0.5F && p[a] < float(size[a]) - 0.5F)) return false;
    }
    return true;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float nearest(const float (&p)[3]) const {
    Index at = 0;
    for (int a = 2; a >= 0; --a) {
      const int index = int(std::floor(p[a] + 0.5F));
      at = at * size[a] + (index < size[a] ? index : size[a] - 1);
    }
    return values[at];
  }

  /// Trilinear, with its exact gradient. Beyond the outermost voxels it stays as they are.
  CONEBEAM_HOST_DEVICE float linear(const float (&p)[3], float (&gradient)[3]) const {
    const float* v = values;
    float t[3];
    Index next[3];
    Index stride = 1;
    for (int a = 0; a < 3; stride *= size[a++]) {
      const auto last = float(size[a] - 1);
      const bool within = p[a] >= 0 && p[a] < last;
      const int whole = within ? int(p[a]) : p[a] >= last ? size[a] - 1 : 0;
      t[a] = within ? p[a] - float(whole) : 0;
      next[a] = within ? stride : 0;
      v += whole * stride;
    }
    float value[2];
    float along_x[2];
    float along_y[2];
    for (int k = 0; k < 2; ++k, v += next[2]) {
      const float rise = v[next[0]] - v[0];
      const float next_rise = v[next[1] + next[0]] - v[next[1]];
      const float near = v[0] + t[0] * rise;
      along_x[k] = rise + t[1] * (next_rise - rise);
      along_y[k] = v[next[1]] + t[0] * next_rise - near;
      value[k] = near + t[1] * along_y[k];
    }
    gradient[0] = along_x[0] + t[2] * (along_x[1] - along_x[0]);
    gradient[1] = along_y[0] + t[2] * (along_y[1] - along_y[0]);
    gradient[2] = value[1] - value[0];
    return value[0] + t[2] * gradient[2];
  }
};

/// Takes an element to an image's indices, after moving it by its vector of any field.
struct IndexMap {
  AffineMap base;
  AffineMap of_vectors;  ///< Takes the field's vectors to steps in the indices.
  const float* field = nullptr;
  Index stride = 0;

  CONEBEAM_HOST_DEVICE void operator()(Element e, float (&p)[3]) const {
    float u[3]{};
    for (int i = 0; i < 3 && field; ++i) u[i] = field[i * stride + e.at];
    for (int i = 0; i < 3; ++i) p[i] = base.of(i, e) + of_vectors.linear(i, u);
  }
};

struct Resample {
  float* out;
  Image image;
  IndexMap index_map;
  bool nearest = false;
  float outside = 0;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float p[3];
    float unused[3];
    index_map(e, p);
    out[e.at] = !image.holds(p) ? outside : nearest ? image.nearest(p) : image.linear(p, unused);
  }
};

/// The three components of a cubic B-spline at a point among its control points. As in ITK, they
/// are 0 where it lacks any that it needs.
template <class Real>
CONEBEAM_HOST_DEVICE void spline_at(const Image& spline, const Real (&p)[3], Real (&u)[3]) {
  u[0] = u[1] = u[2] = 0;
  Real w[3][4];
  Index first = 0;
  for (int a = 2; a >= 0; --a) {
    // ITK's lattices end exactly on the outer voxels, which rounding must not push outside.
    constexpr auto slack = Real(1e-4);
    const int last = spline.size[a] - 3;
    if (!(p[a] >= 1 - slack && p[a] <= Real(last + 1) + slack) || last < 1) return;
    const int cell = p[a] < 1 ? 1 : int(p[a]) > last ? last : int(p[a]);
    cubic_weights(p[a] - Real(cell), w[a]);
    first = first * spline.size[a] + cell - 1;
  }
  const Index slice = Index{spline.size[0]} * spline.size[1];
  for (int i = 0; i < 3; ++i) {
    const float* corner = spline.values + i * slice * spline.size[2] + first;
    Real columns[4]{};
    for (int k = 0; k < 4; ++k) {
      for (int j = 0; j < 4; ++j) {
        const float* line = corner + k * slice + Index{j} * spline.size[0];
        for (int x = 0; x < 4; ++x) columns[x] += w[2][k] * w[1][j] * line[x];
      }
    }
    for (int x = 0; x < 4; ++x) u[i] += w[0][x] * columns[x];
  }
}

/// A transform's whole displacement: shift(element) + A u, where u is the spline's vector and A the
/// linear part of `affine`.
struct Displace {
  float* out;
  Index stride;
  AffineMap shift;
  AffineMap affine;
  Image spline;  ///< Of size 0, if there is none.
  AffineMap to_lattice;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float u[3];
    spline_at(spline, {to_lattice.of(0, e), to_lattice.of(1, e), to_lattice.of(2, e)}, u);
    for (int i = 0; i < 3; ++i) out[i * stride + e.at] = shift.of(i, e) + affine.linear(i, u);
  }
};

/// det(I + ∇u), by differences to the next voxel or, for the last, from the one before.
struct Jacobian {
  float* out;
  Image field;
  AffineMap to_index;  ///< From the field's vectors.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int place[]{e.x, e.y, e.z};
    const Index count = Index{field.size[0]} * field.size[1] * field.size[2];
    float m[3][3];
    Index stride = 1;
    for (int a = 0; a < 3; stride *= field.size[a++]) {
      const Index step = field.size[a] > 1 ? stride : 0;
      const float* from = field.values + e.at - (place[a] + 1 < field.size[a] ? 0 : step);
      float change[3];
      for (int i = 0; i < 3; ++i) change[i] = from[i * count + step] - from[i * count];
      for (int i = 0; i < 3; ++i) m[a][i] = float(i == a) + to_index.linear(i, change);
    }
    out[e.at] = m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
                m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
                m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
  }
};

/// Multiplies by a banded matrix along the box's x or, if `across`, its y.
struct MultiplyBanded {
  float* out;
  const float* in;
  const float* rows;  ///< Each is its first column, its number of weights, and those.
  int pitch;
  int columns;  ///< The input's size along that axis.
  int width;    ///< Of the box.
  int height;
  bool across;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* row = rows + Index{across ? e.y : e.x} * pitch;
    const int first = int(row[0]);
    const float* values = across ? in + (Index{e.z} * columns + first) * width + e.x
                                 : in + (Index{e.z} * height + e.y) * columns + first;
    const Index stride = across ? width : 1;
    float sum = 0;
    for (int k = 0, count = int(row[1]); k < count; ++k) sum += row[2 + k] * values[k * stride];
    out[e.at] = sum;
  }
};

/// From values to a histogram's axis, which runs from 0 to `bins`.
struct HistogramAxis {
  float low;
  float per_value;
  int bins;

  CONEBEAM_HOST_DEVICE float operator()(float value) const {
    const float place = (value - low) * per_value;
    const float top = float(bins) - 0x1p-10F;
    return place > 0 ? (place < top ? place : top) : 0;
  }
};

/// Excludes the samples that fall outside an image or, if the image has values, on a 0.
struct MaskSamples {
  float* counts;
  Image mask;
  IndexMap index_map;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float p[3];
    index_map(e, p);
    if (!mask.holds(p) || (mask.values && mask.nearest(p) == 0)) counts[e.at] = 0;
  }
};

/// Replaces each fixed sample by its bin, or by −1 if it is excluded. The sum counts those
/// included.
struct BinFixed {
  float* samples;
  const float* counts;
  HistogramAxis scale;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    samples[e.at] = counts[e.at] != 0 ? float(int(scale(samples[e.at]))) : -1;
    return double(counts[e.at] != 0);
  }
};

/// Finds each sample's place on the moving axis, and its gradient by the sample's own vector.
struct SampleMoving {
  float* places;
  float* gradients;  ///< May be the index_map's field.
  const float* fixed_bins;
  Image image;
  IndexMap index_map;
  HistogramAxis scale;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float by_index[3]{};
    float slope = 0;
    if (fixed_bins[e.at] >= 0) {
      float p[3];
      index_map(e, p);
      const float value = image.linear(p, by_index);
      places[e.at] = scale(value);
      slope = places[e.at] == (value - scale.low) * scale.per_value ? scale.per_value : 0;
    }
    for (int i = 0; i < 3; ++i) {
      const auto& m = index_map.of_vectors.rows;
      gradients[i * index_map.stride + e.at] =
          slope * (m[0][i] * by_index[0] + m[1][i] * by_index[1] + m[2][i] * by_index[2]);
    }
  }
};

/// Applies the chain rule. From SampleMoving's gradients, and the cost's derivative by each entry
/// of the joint histogram, it makes the cost's gradient by each sample's vector.
struct InformationGradient {
  float* gradients;
  JointSamples samples;
  const float* by_entry;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float fraction = 0;
    const int entry = samples.locate(e.at, fraction);
    if (entry < 0) return;
    float slopes[4];
    cubic_slopes(fraction, slopes);
    float by_place = 0;
    for (int k = 0; k < 4; ++k) by_place += slopes[k] * by_entry[entry + k];
    for (int i = 0; i < 3; ++i) gradients[i * samples.count + e.at] *= by_place;
  }
};

/// The bending energy of a B-spline (Rueckert et al., IEEE Trans. Med. Imaging 18, 712, 1999), with
/// second differences of its control points in place of derivatives. The kernel sums `weight` times
/// their squares, and adds the gradient of that sum to `gradient`. The box holds the three
/// components one after another.
struct BendingEnergy {
  float* gradient;
  Image spline;
  float weight;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const int place[]{e.x, e.y, e.z % spline.size[2]};
    const Index strides[]{1, spline.size[0], Index{spline.size[0]} * spline.size[1]};
    const float* own = spline.values + e.at;
    float force = 0;
    for (int a = 0; a < 3; ++a) {
      for (int i = -1; i <= 1; ++i) {
        if (place[a] + i < 1 || place[a] + i > spline.size[a] - 2) continue;
        const float* middle = own + i * strides[a];
        force +=
            (i == 0 ? -2.0F : 1.0F) * (middle[-strides[a]] - 2 * middle[0] + middle[strides[a]]);
      }
      const int b = (a + 1) % 3;
      for (int i = -1; i <= 1; i += 2) {
        for (int j = -1; j <= 1; j += 2) {
          if (unsigned(place[a] + i) >= unsigned(spline.size[a])) continue;
          if (unsigned(place[b] + j) >= unsigned(spline.size[b])) continue;
          const Index da = i * strides[a];
          const Index db = j * strides[b];
          force += 2 * (own[0] - own[da] - own[db] + own[da + db]);
        }
      }
    }
    gradient[e.at] += 2 * weight * force;
    return double(weight) * force * own[0];  // The sum is cᵀ K c, and `force` is K c.
  }
};

using warp_list = KernelList<Resample, Displace, Jacobian, MultiplyBanded, MaskSamples, BinFixed,
                             SampleMoving, InformationGradient, BendingEnergy>;

}  // namespace conebeam::kernels
