#pragma once

// What RabbitCT asks to be computed, and how it turns the result into whole numbers.

#include <algorithm>
#include <array>
#include <cmath>

#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam::rabbitct {

/// The sizes of the cube, in the order in which a data file holds their references.
inline constexpr std::array<Index, 4> sizes{128, 256, 512, 1024};

inline Grid grid_of(Index size) {
  const double voxel = 256 / double(size);
  return {{size, size, size}, {voxel, voxel, voxel}};
}

/// A projection matrix as files and modules hold it: column-major.
using PackedMatrix = std::array<double, 12>;

inline ProjectionMatrix unpacked(const double* a) {
  return {{{a[0], a[3], a[6]}, a[9]}, {{a[1], a[4], a[7]}, a[10]}, {{a[2], a[5], a[8]}, a[11]}};
}

inline PackedMatrix packed(const ProjectionMatrix& matrix) {
  const auto& [u, v, w] = matrix;
  return {u.gradient.x, v.gradient.x, w.gradient.x, u.gradient.y, v.gradient.y, w.gradient.y,
          u.gradient.z, v.gradient.z, w.gradient.z, u.offset,     v.offset,     w.offset};
}

/// Returns what one view adds at a point: bilinear(u, v) / w², where (u, v) is the point's
/// projection and w is its depth. Pixels outside the image count as 0.
inline double contribution(const ProjectionMatrix& matrix, const float* image, Detector detector,
                           Vec3 point) {
  const double w = matrix.depth(point);
  const double u = matrix.column(point) / w;
  const double v = matrix.row(point) / w;
  if (!(u > -1 && u < double(detector.columns) && v > -1 && v < double(detector.rows))) return 0;
  const auto pixel = [&](Index column, Index row) -> double {
    const bool inside = column >= 0 && column < detector.columns && row >= 0 && row < detector.rows;
    return inside ? image[row * detector.columns + column] : 0;
  };
  const auto column = Index(std::floor(u));
  const auto row = Index(std::floor(v));
  const double right = u - double(column);
  const double down = v - double(row);
  const double upper = (1 - right) * pixel(column, row) + right * pixel(column + 1, row);
  const double lower = (1 - right) * pixel(column, row + 1) + right * pixel(column + 1, row + 1);
  return ((1 - down) * upper + down * lower) / (w * w);
}

/// The 12-bit scale on which volumes are compared.
struct Scale {
  static constexpr float top = 4095;

  float slope = 1;
  float intercept = 0;

  [[nodiscard]] float level(float voxel) const {
    return voxel > 0 ? std::min(top, std::floor(slope * voxel + intercept + 0.5F)) : 0;
  }
};

}  // namespace conebeam::rabbitct
