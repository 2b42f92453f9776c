#pragma once

// The launches of Joseph's projector and its transpose for a PlanarProjection. All pointers are to
// the card's memory.

#include "device/cuda/planar_lines.hpp"
#include "device/planar.hpp"
#include "device/ray_pass.hpp"

namespace conebeam::cuda::planar {

/// The column whose ray meets the point (a, b) is a ratio of two linear functions.
struct alignas(16) ColumnForms {
  /// The numerator's coefficients.
  float per_a, per_b, constant;
  float divisor_per_a, divisor_per_b, divisor_constant;
  int first_column, last_column;  ///< The pass's range of columns.

  explicit ColumnForms(const RayPass& pass)
      : per_a(-pass.slopes[0].constant),
        per_b(pass.along.constant),
        constant(-pass.offsets[0].constant),
        divisor_per_a(pass.slopes[0].per_column),
        divisor_per_b(-pass.along.per_column),
        divisor_constant(pass.offsets[0].per_column),
        first_column(int(pass.columns.begin)),
        last_column(int(pass.columns.end - 1)) {}

  [[nodiscard]] CONEBEAM_HOST_DEVICE float divisor(float a, float b) const {
    return divisor_per_a * a + divisor_per_b * b + divisor_constant;
  }

  /// The point and the column all count from the middle.
  CONEBEAM_HOST_DEVICE float operator()(float a, float b) const {
    return (per_a * a + per_b * b + constant) / divisor(a, b);
  }
};

struct PlanarPass {
  ColumnForms to_column;
  RayPass rays;
  IndexMap slice_of_row;
};

/// In the plane at a from the middle, a ray is at the index start + a · slope along b.
struct Ray {
  float start, slope;
};

/// The work of one launch: some passes along one axis, and up to `depth` slices. The grid must lie
/// ahead of every source.
struct LaunchPart {
  const PlanarPass* passes;
  int pass_count;
  int axis;
  int planes;  ///< The grid's size along a.
  int width;   ///< The grid's size along b.
  int first_slice;
  int slices;
  /// For each slice, a power of two that scales its input into the range of halves.
  const float* scales;
  int columns;
  int rows;
  Index view_stride;
  Index row_stride;
};

/// Packs `lines.steps` planes from `first_plane` on, and adds their part of each ray to the views.
/// A warp takes its rays from `tile_passes` neighbouring passes: 1, 2 or 4.
void project(const LaunchPart& part, int first_plane, Lines lines, int tile_passes,
             const float* volume, float* views, cudaStream_t stream);

/// Packs each pass as one step, and adds the transpose to the volume. `rays` is scratch memory,
/// with a Ray for each packed line.
void project_back(const LaunchPart& part, Lines lines, Ray* rays, const float* views, float* volume,
                  cudaStream_t stream);

}  // namespace conebeam::cuda::planar
