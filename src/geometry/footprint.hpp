#pragma once

#include <span>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam {

/// The same matrix, but taking a grid's voxel indices instead of mm.
ProjectionMatrix in_voxels(const ProjectionMatrix& matrix, const Grid& grid);

struct ValueRange {
  double low;
  double high;
};

/// The values that a form takes over a box of voxel indices.
ValueRange values_over(const LinearForm& form, Vec3 low, Vec3 high);

/// For each slice, the detector rows that interpolation touches in any view: at least one, and
/// none outside the detector. The matrices take voxel indices, and give positive depths.
std::vector<Range> rows_of_slices(std::span<const ProjectionMatrix> matrices, Size3 size,
                                  Index detector_rows);

/// The narrowest band of detector rows that contains the rows of every slice in `slices`.
Range band_of(std::span<const Range> slice_rows, Range slices);

}  // namespace conebeam
