#pragma once

// Kernels that average a finer lattice of rays into pixels, and their transposes.

#include <cmath>

#include "device/element.hpp"

namespace conebeam::kernels {

/// Where the pixels lie among the rays, along one side of a detector. Ray j stands for the cell
/// from j to j + 1, and pixel p covers start + p · density to start + (p + 1) · density.
struct RaySpacing {
  double start;
  double density;  ///< Rays per pixel: 1 or more, and not always a whole number.

  [[nodiscard]] CONEBEAM_HOST_DEVICE double edge(int pixel) const {
    return start + pixel * density;
  }

  /// The part of a ray's cell that lies in a pixel.
  [[nodiscard]] CONEBEAM_HOST_DEVICE double inside(int pixel, int ray) const {
    const double low = edge(pixel) > ray ? edge(pixel) : ray;
    const double high = edge(pixel + 1) < ray + 1 ? edge(pixel + 1) : ray + 1;
    return high > low ? high - low : 0;
  }
};

struct RayLattice {
  RaySpacing columns;
  RaySpacing rows;
};

/// The range of unit cells, among the first `count`, that meet the interval from `low` to `high`.
struct Cells {
  int begin;
  int end;

  CONEBEAM_HOST_DEVICE Cells(double low, double high, int count)
      : begin(within(std::floor(low), count)), end(within(std::ceil(high), count)) {}

  CONEBEAM_HOST_DEVICE static int within(double place, int count) {
    return place > 0 ? (place < count ? int(place) : count) : 0;
  }
};

/// The pixels whose cells meet a ray's.
CONEBEAM_HOST_DEVICE inline Cells pixels_under(int ray, RaySpacing spacing, int pixels) {
  return {(ray - spacing.start) / spacing.density, (ray + 1 - spacing.start) / spacing.density,
          pixels};
}

/// Σ inside · ray, for one pixel and one line of rays.
CONEBEAM_HOST_DEVICE inline double sum_of_rays(const float* line, int rays, RaySpacing spacing,
                                               int pixel) {
  const Cells across(spacing.edge(pixel), spacing.edge(pixel + 1), rays);
  double sum = 0;
  for (int x = across.begin; x < across.end; ++x) sum += spacing.inside(pixel, x) * line[x];
  return sum;
}

/// Σ inside · pixel, for one ray and the pixels under it in one row.
CONEBEAM_HOST_DEVICE inline double sum_of_pixels(const float* row, Cells across, RaySpacing spacing,
                                                 int ray) {
  double sum = 0;
  for (int x = across.begin; x < across.end; ++x) sum += spacing.inside(x, ray) * row[x];
  return sum;
}

/// pixel += Σ share · ray, where a share is the part of the pixel's area that the ray's cell
/// covers.
struct AddMeanOfRays {
  float* pixels;
  const float* rays;
  const RayLattice* lattices;  ///< One for each view.
  int ray_columns;
  int ray_rows;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto [columns, rows] = lattices[e.z];
    const Cells down(rows.edge(e.y), rows.edge(e.y + 1), ray_rows);
    double total = 0;
    for (int y = down.begin; y < down.end; ++y) {
      const float* line = rays + (Index{e.z} * ray_rows + y) * ray_columns;
      total += rows.inside(e.y, y) * sum_of_rays(line, ray_columns, columns, e.x);
    }
    pixels[e.at] += float(total / (columns.density * rows.density));
  }
};

/// The transpose: ray = Σ share · pixel, for each ray of some views.
struct ShareAmongRays {
  float* rays;
  const float* pixels;
  const RayLattice* lattices;
  int pixel_columns;
  int pixel_rows;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto [columns, rows] = lattices[e.z];
    const Cells across = pixels_under(e.x, columns, pixel_columns);
    const Cells down = pixels_under(e.y, rows, pixel_rows);
    double total = 0;
    for (int y = down.begin; y < down.end; ++y) {
      const float* line = pixels + (Index{e.z} * pixel_rows + y) * pixel_columns;
      total += rows.inside(y, e.y) * sum_of_pixels(line, across, columns, e.x);
    }
    rays[e.at] = float(total / (columns.density * rows.density));
  }
};

/// AddMeanOfRays for a batch of 2D problems, over a box of {columns, views, members}.
struct AddMeanOfRaysInBatch {
  float* pixels;
  const float* rays;
  const RayLattice* lattices;
  Index member_stride;  ///< The floats from one member's pixels to the next member's.
  int ray_columns;
  int pixel_columns;
  int views;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const RaySpacing columns = lattices[e.y].columns;
    const float* line = rays + (Index{e.z} * views + e.y) * ray_columns;
    pixels[e.z * member_stride + Index{e.y} * pixel_columns + e.x] +=
        float(sum_of_rays(line, ray_columns, columns, e.x) / columns.density);
  }
};

/// The transpose of AddMeanOfRaysInBatch.
struct ShareAmongRaysInBatch {
  float* rays;
  const float* pixels;
  const RayLattice* lattices;
  Index member_stride;
  int pixel_columns;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const RaySpacing columns = lattices[e.y].columns;
    const float* row = pixels + e.z * member_stride + Index{e.y} * pixel_columns;
    const Cells across = pixels_under(e.x, columns, pixel_columns);
    rays[e.at] = float(sum_of_pixels(row, across, columns, e.x) / columns.density);
  }
};

using supersampling_list =
    KernelList<AddMeanOfRays, ShareAmongRays, AddMeanOfRaysInBatch, ShareAmongRaysInBatch>;

}  // namespace conebeam::kernels
