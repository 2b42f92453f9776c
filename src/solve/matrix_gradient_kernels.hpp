#pragma once

// The derivative of Joseph's projector with respect to a view's matrix.
//
// A ray's value is ℓ Σ f(p), over the points p in which it meets the planes across axis a. Here f
// is the bilinear volume, and ℓ is the length in mm of the step d from one plane to the next. The
// ray is where two planes U and V meet (see PixelRay), so changing them moves p within its plane by
//
//     (δb, δc) = −K⁻¹ (δU(p), δV(p)),   where K = [U_b U_c; V_b V_c],
//
// and changes d likewise. With p = p₀ + t d, the whole derivative needs only three sums along the
// ray: Σ f, Σ ∇f and Σ t ∇f.

#include <array>

#include "device/element.hpp"
#include "device/pixel_ray.hpp"

namespace conebeam::kernels {

inline constexpr int matrix_entries = 12;

/// For each ray of {columns, rows, views}, writes its weight times the derivative of its value with
/// respect to each entry of its matrix. The matrix takes the whole grid's voxel indices, and gives
/// positive depths.
struct DifferentiateRays {
  VolumeSlab volume;
  Vec3 steps[3];  ///< From one voxel to the next along each axis, in mm.
  const ProjectionMatrix* matrices;
  const float* weights;
  Index pixels;  ///< The pixels of one view.
  float* terms;  ///< [view][entry][pixel].

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { differentiate<float>(e); }
  void in_double(Element e) const { differentiate<double>(e); }

 private:
  struct Path {
    int a, b, c;
    Line<double> in_b;
    Line<double> in_c;
    IndexRun planes;
    double middle;  ///< The plane in which t is 0.
  };

  /// Vectors here hold their components along b and c in x and y.
  struct Sums {
    double value;  ///< Σ f
    Vec3 slope;    ///< Σ ∇f
    Vec3 moment;   ///< Σ t ∇f
  };

  /// Walks along a ray, and adds `share` times its sums to `sums`. Each sample's interpolation cell
  /// starts `back_b` and `back_c` voxels before the usual one.
  template <class Real>
  CONEBEAM_HOST_DEVICE void walk(const Path& path, int back_b, int back_c, double share,
                                 Sums& sums) const {
    const Line<Real> in_b = path.in_b.as<Real>();
    const Line<Real> in_c = path.in_c.as<Real>();
    const auto size_b = unsigned(volume.size(path.b));
    const auto size_c = unsigned(volume.size(path.c));
    const Index strides[]{volume.stride(path.a), volume.stride(path.b), volume.stride(path.c)};
    const auto middle = Real(path.middle);
    Real value = 0;
    Real slopes[2]{};
    Real moments[2]{};
    for (auto i = int(path.planes.first), last = int(path.planes.last); i <= last; ++i) {
      const Real at_b = in_b(Real(i));
      const Real at_c = in_c(Real(i));
      // Coordinates are at least −1, so this rounds them down.
      const int j = int(at_b + 1) - 1 - back_b;
      const int k = int(at_c + 1) - 1 - back_c;
      const Index first = i * strides[0] + j * strides[1] + k * strides[2];
      const auto cell = [&](auto has) {
        const auto voxel = [&](int right, int up) {
          const Index at = first + right * strides[1] + up * strides[2];
          return has(right, up) ? Real(volume.voxels[at]) : 0;
        };
        return std::array{voxel(0, 0), voxel(1, 0), voxel(0, 1), voxel(1, 1)};
      };
      const auto inside = [&](int right, int up) {
        return unsigned(j + right) < size_b && unsigned(k + up) < size_c;
      };
      const bool whole = unsigned(j) < size_b - 1 && unsigned(k) < size_c - 1;
      const auto [corner, next_b, next_c, opposite] =
          whole ? cell([](int, int) { return true; }) : cell(inside);
      const Real along_b = next_b - corner;
      const Real along_c = next_c - corner;
      const Real twist = opposite - next_c - along_b;
      const Real by_b = along_b + (at_c - Real(k)) * twist;
      const Real by_c = along_c + (at_b - Real(j)) * twist;
      value += corner + (at_b - Real(j)) * by_b + (at_c - Real(k)) * along_c;
      slopes[0] += by_b;
      slopes[1] += by_c;
      moments[0] += (Real(i) - middle) * by_b;
      moments[1] += (Real(i) - middle) * by_c;
    }
    sums = {sums.value + share * value, sums.slope + share * Vec3{slopes[0], slopes[1], 0},
            sums.moment + share * Vec3{moments[0], moments[1], 0}};
  }

  /// Whether a coordinate is nearly an integer in every plane, as for a level ray in the middle of
  /// a slice. If so, the line is rounded to make it exactly an integer.
  CONEBEAM_HOST_DEVICE static bool snap(Line<double>& line, int planes) {
    const Line<double> whole{std::round(line.offset), std::round(line.slope)};
    const double apart =
        std::fabs(line.offset - whole.offset) + planes * std::fabs(line.slope - whole.slope);
    if (!(apart < 1e-4)) return false;
    line = whole;
    return true;
  }

  template <class Real>
  CONEBEAM_HOST_DEVICE void differentiate(Element e) const {
    const ProjectionMatrix matrix = volume.local(matrices[e.z]);
    const PixelRay ray(matrix, e.x, e.y);
    const int a = ray.fastest_axis();
    const int b = first_across(a);
    const int c = second_across(a);
    const double last = volume.size(a) - 1;
    Path path{a, b, c, ray.coordinate(a, b), ray.coordinate(a, c), {0, last}, 0.5 * last};
    const bool kink_b = snap(path.in_b, volume.size(a));
    const bool kink_c = snap(path.in_c, volume.size(a));
    const auto in_grid = [&](double along_a, double along_b, double along_c) {
      return a == 0   ? Vec3{along_a, along_b, along_c}
             : a == 1 ? Vec3{along_b, along_a, along_c}
                      : Vec3{along_b, along_c, along_a};
    };
    const auto point = [&](double plane) {
      return in_grid(plane, path.in_b(plane), path.in_c(plane));
    };
    const Vec3 d = in_grid(1, path.in_b.slope, path.in_c.slope);
    path.planes.keep(1, {matrix.depth(point(0)), dot(matrix.depth.gradient, d)}, 0);
    path.planes.keep(1, path.in_b, -1);
    path.planes.keep(1, path.in_c, -1);
    path.planes.keep(-1, path.in_b, volume.size(b));
    path.planes.keep(-1, path.in_c, volume.size(c));

    // Interpolation has a kink at each voxel. A ray that runs along kinks takes the mean of the
    // slopes on their two sides, so that nothing pulls a 2D problem out of its plane.
    Sums sums{};
    const int sides = kink_b || kink_c ? 2 : 1;
    for (int side = 0; side < sides; ++side) {
      walk<Real>(path, kink_b ? side : 0, kink_c ? side : 0, 1.0 / sides, sums);
    }

    const Vec3 in_mm = d.x * steps[0] + d.y * steps[1] + d.z * steps[2];
    const double square = dot(in_mm, in_mm);
    const Vec3 stretch{dot(in_mm, steps[b]), dot(in_mm, steps[c]), 0};
    const Vec3 by_step = sums.moment + sums.value / square * stretch;
    const Vec3 p0 = point(path.middle) + Vec3{0, 0, double(volume.first_slice)};
    const Vec3 u = ray.u_plane.gradient;
    const Vec3 v = ray.v_plane.gradient;
    const double factor = -weights[e.at] * std::sqrt(square) / (u[b] * v[c] - u[c] * v[b]);
    // The argument is a column of K⁻¹ times the determinant.
    const auto by_plane = [&](Vec3 inverse) {
      const double shift = dot(inverse, sums.slope);
      return factor * LinearForm{shift * p0 + dot(inverse, by_step) * d, shift};
    };
    const LinearForm by_u = by_plane({v[c], -v[b], 0});
    const LinearForm by_v = by_plane({-u[c], u[b], 0});

    float* term = terms + e.at + e.z * (matrix_entries - 1) * pixels;
    const auto store = [&](int row, const LinearForm& form) {
      for (int i = 0; i < 3; ++i) term[(4 * row + i) * pixels] = float(form.gradient[i]);
      term[(4 * row + 3) * pixels] = float(form.offset);
    };
    store(0, by_u);
    store(1, by_v);
    store(2, -e.x * by_u + -e.y * by_v);
  }
};

/// Adds the sum of each column of some images to a box of {columns, images, 1}, in a fixed order.
struct AddColumnSums {
  const float* images;
  int columns;
  int rows;
  float* sums;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* column = images + Index{e.y} * rows * columns + e.x;
    double total = sums[e.at];
    for (Index y = 0; y < rows; ++y) total += column[y * columns];
    sums[e.at] = float(total);
  }
};

using matrix_gradient_list = KernelList<DifferentiateRays, AddColumnSums>;

}  // namespace conebeam::kernels
