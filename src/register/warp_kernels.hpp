#pragma once

// The element kernels that interpolate volumes and evaluate transforms.
// A field of vectors is three arrays, `stride` apart.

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
template <class Real>
CONEBEAM_HOST_DEVICE void cubic_slopes(Real t, Real (&w)[4]) {
  const Real s = 1 - t;
  w[0] = -s * s / 2;
  w[3] = t * t / 2;
  w[1] = 3 * w[3] - 2 * t;
  w[2] = 3 * w[0] + 2 * s;
}

/// Returns a matrix's determinant. Its cofactors are the determinant's derivatives by its entries.
template <class Real>
CONEBEAM_HOST_DEVICE Real determinant(const Real (&m)[3][3], Real (&cofactors)[3][3]) {
  for (int i = 0; i < 3; ++i) {
    const Real* next = m[(i + 1) % 3];
    const Real* last = m[(i + 2) % 3];
    cofactors[i][0] = next[1] * last[2] - next[2] * last[1];
    cofactors[i][1] = next[2] * last[0] - next[0] * last[2];
    cofactors[i][2] = next[0] * last[1] - next[1] * last[0];
  }
  return m[0][0] * cofactors[0][0] + m[0][1] * cofactors[0][1] + m[0][2] * cofactors[0][2];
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

  /// Interpolates trilinearly, and gives the exact gradient. Beyond the outermost voxels, their
  /// values are repeated.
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

/// Maps an element to an image's indices, after displacing it by its vector in `field`, if there is
/// a field.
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

  /// Turns a gradient by the image's indices into one by the element's vector, and stores it.
  CONEBEAM_HOST_DEVICE void pull_back(Element e, float factor, const float (&by_index)[3],
                                      float* gradients) const {
    const auto& m = of_vectors.rows;
    for (int i = 0; i < 3; ++i) {
      gradients[i * stride + e.at] =
          factor * (m[0][i] * by_index[0] + m[1][i] * by_index[1] + m[2][i] * by_index[2]);
    }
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

/// Whether a B-spline has all the 4³ control points that it needs at p, which is in control-point
/// indices.
template <class Real>
CONEBEAM_HOST_DEVICE bool is_in_domain(const Image& spline, const Real (&p)[3]) {
  // ITK's lattices end exactly on the outer voxels, which rounding must not push outside.
  constexpr auto slack = Real(1e-4);
  for (int a = 0; a < 3; ++a) {
    if (spline.size[a] < 4 || !(p[a] >= 1 - slack && p[a] <= Real(spline.size[a] - 2) + slack))
      return false;
  }
  return true;
}

/// The three components of a cubic B-spline at p, which is in control-point indices. As in ITK,
/// they are 0 where the spline lacks a control point that it needs.
template <class Real>
CONEBEAM_HOST_DEVICE void spline_at(const Image& spline, const Real (&p)[3], Real (&u)[3]) {
  u[0] = u[1] = u[2] = 0;
  if (!is_in_domain(spline, p)) return;
  Real w[3][4];
  Index first = 0;
  for (int a = 2; a >= 0; --a) {
    const int last = spline.size[a] - 3;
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
  Image spline;  ///< Its size is 0 if the transform has no spline.
  AffineMap to_lattice;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float u[3];
    spline_at(spline, {to_lattice.of(0, e), to_lattice.of(1, e), to_lattice.of(2, e)}, u);
    for (int i = 0; i < 3; ++i) out[i * stride + e.at] = shift.of(i, e) + affine.linear(i, u);
  }
};

/// The map s ↦ s + u(s) of a B-spline, in the indices of its control points, and its derivative.
/// Beyond the spline's domain u stays as it is on the boundary, so that the map is continuous.
template <class Real>
struct SplineMap {
  Real place[3];
  Real derivative[3][3];

  CONEBEAM_HOST_DEVICE SplineMap(const Image& spline, const AffineMap& to_lattice,
                                 const Real (&s)[3]) {
    Real w[3][4];
    Real slopes[3][4]{};
    Index first = 0;
    for (int a = 2; a >= 0; --a) {
      const auto end = Real(spline.size[a] - 2);
      const Real p = s[a] > 1 ? (s[a] < end ? s[a] : end) : 1;
      const int cell = p < end ? int(p) : spline.size[a] - 3;
      cubic_weights(p - Real(cell), w[a]);
      if (std::fabs(p - s[a]) < Real(1e-4)) cubic_slopes(p - Real(cell), slopes[a]);
      first = first * spline.size[a] + cell - 1;
      place[a] = s[a];
      for (int b = 0; b < 3; ++b) derivative[a][b] = Real(a == b);
    }
    const Index slice = Index{spline.size[0]} * spline.size[1];
    for (int i = 0; i < 3; ++i) {
      const float* corner = spline.values + i * slice * spline.size[2] + first;
      Real columns[4]{};
      Real along_y[4]{};
      Real along_z[4]{};
      for (int k = 0; k < 4; ++k) {
        for (int j = 0; j < 4; ++j) {
          const float* line = corner + k * slice + Index{j} * spline.size[0];
          for (int x = 0; x < 4; ++x) {
            columns[x] += w[2][k] * w[1][j] * line[x];
            along_y[x] += w[2][k] * slopes[1][j] * line[x];
            along_z[x] += slopes[2][k] * w[1][j] * line[x];
          }
        }
      }
      const Real u = dot(w[0], columns);
      const Real gradient[]{dot(slopes[0], columns), dot(w[0], along_y), dot(w[0], along_z)};
      for (int a = 0; a < 3; ++a) {
        place[a] += to_lattice.rows[a][i] * u;
        for (int b = 0; b < 3; ++b) derivative[a][b] += to_lattice.rows[a][i] * gradient[b];
      }
    }
  }

 private:
  CONEBEAM_HOST_DEVICE static Real dot(const Real (&a)[4], const Real (&b)[4]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
  }
};

/// Solves s + u(s) = target, in the indices of the control points, by Newton's method. A step that
/// does not reduce the residual is halved. `to_lattice` takes the spline's vectors to steps in
/// those indices.
template <class Real>
CONEBEAM_HOST_DEVICE void invert_spline(const Image& spline, const AffineMap& to_lattice,
                                        const Real (&target)[3], Real tolerance, Real (&s)[3]) {
  for (int a = 0; a < 3; ++a) s[a] = target[a];
  if (spline.size[0] < 4 || spline.size[1] < 4 || spline.size[2] < 4) return;
  Real step[3]{};
  auto least = Real(INFINITY);
  for (int trial = 0; trial < 100 && least > tolerance * tolerance; ++trial) {
    const Real next[]{s[0] + step[0], s[1] + step[1], s[2] + step[2]};
    const SplineMap<Real> map(spline, to_lattice, next);
    const Real miss[]{target[0] - map.place[0], target[1] - map.place[1], target[2] - map.place[2]};
    const Real square = miss[0] * miss[0] + miss[1] * miss[1] + miss[2] * miss[2];
    if (!(square < least)) {
      for (Real& part : step) part /= 2;
      continue;
    }
    least = square;
    Real c[3][3];
    const Real volume = determinant(map.derivative, c);
    for (int a = 0; a < 3; ++a) {
      s[a] = next[a];
      step[a] = volume > Real(1e-3)
                    ? (c[0][a] * miss[0] + c[1][a] * miss[1] + c[2][a] * miss[2]) / volume
                    : miss[a];
    }
  }
  // Beyond its domain the spline is really 0, so a target there is its own solution.
  if (!is_in_domain(spline, s) && !is_in_domain(spline, target)) {
    for (int a = 0; a < 3; ++a) s[a] = target[a];
  }
}

/// The displacement of a transform's inverse: shift(element), which undoes the affine map, and then
/// the step that undoes the spline.
struct DisplaceBack {
  float* out;
  Index stride;
  AffineMap shift;
  AffineMap to_target;  ///< From an element to the lattice's indices, with the affine map undone.
  Image spline;
  AffineMap to_lattice;  ///< From the world to the lattice's indices.
  AffineMap from_lattice;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float target[]{to_target.of(0, e), to_target.of(1, e), to_target.of(2, e)};
    float s[3];
    invert_spline(spline, to_lattice, target, 2e-4F, s);
    for (int a = 0; a < 3; ++a) s[a] -= target[a];
    for (int i = 0; i < 3; ++i) out[i * stride + e.at] = shift.of(i, e) + from_lattice.linear(i, s);
  }
};

/// scale · det(I + ∇u), from the spline's exact derivatives.
struct Jacobian {
  float* out;
  float scale;
  Image spline;
  AffineMap to_indices;  ///< From an element to the lattice's indices.
  AffineMap to_lattice;  ///< From the world to the lattice's indices.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float s[]{to_indices.of(0, e), to_indices.of(1, e), to_indices.of(2, e)};
    float unused[3][3];
    out[e.at] =
        is_in_domain(spline, s)
            ? scale * determinant(SplineMap<float>(spline, to_lattice, s).derivative, unused)
            : scale;
  }
};

/// Multiplies by a banded matrix along the box's x or, if `across`, its y.
struct MultiplyBanded {
  float* out;
  const float* in;
  const float* rows;  ///< Each row holds its first column, its number of weights, and the weights.
  int pitch;
  int columns;  ///< The input's size along that axis.
  int width;    ///< The width of the box.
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

using warp_list = KernelList<Resample, Displace, DisplaceBack, Jacobian, MultiplyBanded>;

}  // namespace conebeam::kernels
