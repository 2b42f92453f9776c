#pragma once

// The transposes of the steps of an FdkJob. Each is a gather, so results are bitwise repeatable.

#include "device/element.hpp"
#include "device/pixel_ray.hpp"
#include "device/ray_weights.hpp"
#include "views/resampling_kernels.hpp"

namespace conebeam::kernels {

/// The transpose of FDK's back-projection, over a box of {filtered columns, rows, views}:
///
///     pixel(u, v) = Σ over voxels p of  hat(u(p) − u) · hat(v(p) − v) · volume(p) / depth(p)²
///
/// where hat(t) = max(1 − |t|, 0). The voxels that count lie in the pyramid whose edges are the
/// rays of the pixel's four diagonal neighbours. The kernel visits a box around that pyramid in
/// each plane of voxels.
struct GatherVoxels {
  VolumeSlab volume;
  const ProjectionMatrix* matrices;
  float* filtered;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { filtered[e.at] = sum<float>(e); }
  void in_double(Element e) const { filtered[e.at] = float(sum<double>(e)); }

 private:
  struct Bounds {
    Line<double> low;
    Line<double> high;
  };

  /// The pyramid's extent along axis b. Its edges meet only in the source, so the edges that are
  /// outermost in one plane ahead of the source are outermost in all such planes.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Bounds bounds(const ProjectionMatrix& matrix, Element e,
                                                   Vec3 direction, int a, int b) const {
    const bool rising = direction[a] * dot(direction, matrix.depth.gradient) > 0;
    const double far = rising ? volume.size(a) : -1;
    Bounds found{};
    for (int corner = 0; corner < 4; ++corner) {
      const PixelRay edge(matrix, e.x + (corner & 1 ? 1 : -1), e.y + (corner & 2 ? 1 : -1));
      // A pixel can be so wide that an edge never reaches the planes.
      if (!(edge.direction[a] * direction[a] > 0)) return {{-1, 0}, {double(volume.size(b)), 0}};
      const Line<double> line = edge.coordinate(a, b);
      if (corner == 0 || line(far) < found.low(far)) found.low = line;
      if (corner == 0 || line(far) > found.high(far)) found.high = line;
    }
    return found;
  }

  template <class Real>
  struct Form {
    Real per_a, per_b, per_c, offset;

    CONEBEAM_HOST_DEVICE Real operator()(Real a, Real b, Real c) const {
      return per_b * b + (per_c * c + (per_a * a + offset));
    }
  };

  template <class Real>
  [[nodiscard]] CONEBEAM_HOST_DEVICE Real sum(Element e) const {
    const ProjectionMatrix matrix = volume.local(matrices[e.z]);
    const PixelRay ray(matrix, e.x, e.y);
    const int a = ray.fastest_axis();
    const int b = first_across(a);
    const int c = second_across(a);
    const Bounds in_b = bounds(matrix, e, ray.direction, a, b);
    const Bounds in_c = bounds(matrix, e, ray.direction, a, c);
    IndexRun planes{0, volume.size(a) - 1.0};
    planes.keep(1, in_b.high, 0);
    planes.keep(1, in_c.high, 0);
    planes.keep(-1, in_b.low, volume.size(b) - 1);
    planes.keep(-1, in_c.low, volume.size(c) - 1);

    const auto rounded = [&](const LinearForm& form) {
      const Vec3 g = form.gradient;
      return Form<Real>{Real(g[a]), Real(g[b]), Real(g[c]), Real(form.offset)};
    };
    const Form<Real> to_u = rounded(ray.u_plane);
    const Form<Real> to_v = rounded(ray.v_plane);
    const Form<Real> to_depth = rounded(matrix.depth);
    const Line<Real> low_b = in_b.low.as<Real>();
    const Line<Real> high_b = in_b.high.as<Real>();
    const Line<Real> low_c = in_c.low.as<Real>();
    const Line<Real> high_c = in_c.high.as<Real>();
    // The first voxel index above a coordinate. A voxel exactly on a bound has no weight.
    const auto above = [](Real place, int size) {
      return int(std::min(std::max(place + 1, Real{0}), Real(size)));
    };
    const int size_b = volume.size(b);
    const int size_c = volume.size(c);
    const Index strides[]{volume.stride(a), volume.stride(b), volume.stride(c)};

    Real total = 0;
    for (auto i = int(planes.first), last = int(planes.last); i <= last; ++i) {
      const auto at_a = Real(i);
      const int begin_b = above(low_b(at_a), size_b);
      const int end_b = above(high_b(at_a), size_b);
      const int end_c = above(high_c(at_a), size_c);
      Real in_plane = 0;
      for (int k = above(low_c(at_a), size_c); k < end_c; ++k) {
        const float* line = volume.voxels + i * strides[0] + k * strides[2];
        for (int j = begin_b; j < end_b; ++j) {
          const Real inverse = 1 / to_depth(at_a, Real(j), Real(k));
          const auto hat = [&](const Form<Real>& form) {
            return std::max(1 - std::fabs(form(at_a, Real(j), Real(k))) * inverse, Real{0});
          };
          in_plane += hat(to_u) * hat(to_v) * (inverse * inverse) * line[j * strides[1]];
        }
      }
      total += in_plane;
    }
    return total;
  }
};

/// Where a kernel's pixels lie in an array of views, which may be turned.
struct ViewLayout {
  float* first;
  Index per_column;
  Index per_row;
  Index per_view;

  CONEBEAM_HOST_DEVICE float& operator[](Element e) const {
    return first[e.x * per_column + e.y * per_row + e.z * per_view];
  }
};

/// Applies the transposes of the ramp and then of the weights, and adds the result to a box of
/// {columns, rows, views}. The ramp is even, and so is its own transpose. A direct convolution is
/// enough, as it costs far less than the gather that made the row.
struct FilterAndWeight {
  const float* filtered;
  int filtered_columns;
  int rows;
  const float* taps;  ///< taps[k − x] is the weight of column x in filtered column k.
  const RayWeights* weights;
  const float* tables;
  int table_length;
  ViewLayout out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { out[e] += sum<float>(e); }
  void in_double(Element e) const { out[e] += float(sum<double>(e)); }

 private:
  template <class Real>
  [[nodiscard]] CONEBEAM_HOST_DEVICE Real sum(Element e) const {
    const float* row = filtered + (Index{e.z} * rows + e.y) * filtered_columns;
    Real total = 0;
    for (int k = 0; k < filtered_columns; ++k) total += Real(taps[k - e.x]) * row[k];
    return total * ray_weight(weights + e.z, tables + Index{e.z} * table_length, table_length,
                              Real(e.x), Real(e.y));
  }
};

/// The transpose of ResampleRows, added to a box of the real detector's {columns, rows, views}.
struct GatherResampled {
  const float* level;
  Detector level_size;
  Detector size;
  const PixelMap* maps;
  BeyondColumns beyond;
  ViewLayout out;

  /// The affine approximation of a PixelMap near one real pixel.
  struct Linearised {
    double x, y;  ///< That pixel's position on the virtual detector.
    double u_per_x, u_per_y, v_per_x, v_per_y;

    [[nodiscard]] CONEBEAM_HOST_DEVICE double area() const {
      return u_per_x * v_per_y - u_per_y * v_per_x;
    }
  };

  /// Inverts the map at a real pixel by Newton's method.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Linearised linearised(Element e) const {
    const PixelMap& map = maps[e.z];
    constexpr float step = 4;
    Linearised near{level_size.middle_column(), level_size.middle_row()};
    for (int k = 0; k < 8; ++k) {
      const auto x = float(near.x);
      const auto y = float(near.y);
      const DetectorPlace here = map(x, y);
      const DetectorPlace right = map(x + step, y);
      const DetectorPlace down = map(x, y + step);
      near = {x,
              y,
              (right.u - here.u) / step,
              (down.u - here.u) / step,
              (right.v - here.v) / step,
              (down.v - here.v) / step};
      const double du = float(e.x) - here.u;
      const double dv = float(e.y) - here.v;
      near.x += (near.v_per_y * du - near.u_per_y * dv) / near.area();
      near.y += (near.u_per_x * dv - near.v_per_x * du) / near.area();
      if (std::fabs(du) + std::fabs(dv) < 0.01) break;
    }
    return near;
  }

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const Linearised near = linearised(e);
    constexpr double reach = 3.75;  // The spline's 3 pixels, plus a margin for the map's curvature.
    // The first and last rows are repeated outwards, so they can affect any virtual row. Other
    // pixels affect only the virtual rows near their own position.
    IndexRun rows{0, double(level_size.rows - 1)};
    if (e.y > 0 && e.y < size.rows - 1) {
      const double spread =
          reach * (std::fabs(near.u_per_x) + std::fabs(near.v_per_x)) / std::fabs(near.area());
      rows.keep(1, {0, 1}, near.y - spread);
      rows.keep(-1, {0, 1}, near.y + spread);
    }
    double total = 0;
    for (auto y = int(rows.first); y <= int(rows.last); ++y) {
      const Line<double> miss{near.u_per_y * (y - near.y) - near.u_per_x * near.x, near.u_per_x};
      IndexRun run{0, double(level_size.columns - 1)};
      run.keep(1, miss, -reach);
      run.keep(-1, miss, reach);
      for (auto x = int(run.first); x <= int(run.last); ++x) {
        const auto [u, v] = maps[e.z](float(x), float(y));
        if (is_air(beyond, u, int(size.columns))) continue;
        total += SplineTaps(u, int(size.columns)).weight_of(e.x) *
                 SplineTaps(v, int(size.rows)).weight_of(e.y) *
                 level[(e.z * level_size.rows + y) * level_size.columns + x];
      }
    }
    out[e] += float(total);
  }
};

using transpose_list = KernelList<GatherVoxels, FilterAndWeight, GatherResampled>;

}  // namespace conebeam::kernels
