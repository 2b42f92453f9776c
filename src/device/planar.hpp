#pragma once

// Planar problems, in which every slice has the same weights: a parallel beam with level rows, or a
// batch of problems in one plane. Their interpolation separates exactly into a blend between rows
// and slices, and a 2D operator that all slices share. A device can therefore make the slice the
// fastest index, and work out each 2D weight once for all of them.
//
// Below, tent(t) = max(0, 1 − |t|), and all indices count from an array's first element.

#include <optional>
#include <vector>

#include "device/fdk_job.hpp"
#include "device/projection.hpp"

namespace conebeam {

/// How far a planar description may misplace a ray anywhere in the grid, in pixels or voxels.
inline constexpr double planar_tolerance = 1e-4;

/// The function first + step · index. The step may be negative, or 0 if there is only one index.
struct IndexMap {
  double first = 0;
  double step = 1;

  [[nodiscard]] constexpr double operator()(Index index) const {
    return first + step * double(index);
  }
};

/// One view of a planar FdkJob. For voxel (x, y, z) of the whole grid, step 3 is
///
///     line[c][z]  = weight · Σ_r tent(row(z) − r) · filtered[r][c]
///     voxel      += Σ_c tent(column(x, y) − c) · line[c][z]
///
/// where r runs over the band's rows, which count from the whole detector's first, and c runs over
/// the filtered columns.
struct PlanarView {
  double per_x = 0;  ///< column(x, y) = per_x · x + per_y · y + first_column
  double per_y = 0;
  double first_column = 0;
  IndexMap row;       ///< Maps a slice to the detector row that sees it.
  double weight = 1;  ///< 1 / depth², which is the same for all voxels.
};

/// Returns a PlanarView for each of the job's views, or an empty list if any view is not planar.
std::vector<PlanarView> planar_views(const FdkJob& job);

/// A Projection whose rays all run within planes of constant z, or a batch of 2D Projections. With
/// volumes as [slice][y][x], its matrix A is
///
///     line[v][c][s]   = Σ_x,y J(v, c; x, y) · volume[s][y][x]
///     pixel(v, r, c) += Σ_s tent(slice_of_row[v](r) − s) · line[v][c][s]
///
/// for each view v, row r < `rows`, column c and slice s < `slices`. That pixel is at
/// views[v · view_stride + r · row_stride + c].
///
/// J is Joseph's projector in 2D. Its rays are those of passes_along(axis, part), for axes 0 and 1,
/// taken at row 0, which is the middle one. With u as the column counted from the middle, the pass
/// that spans the column, and for which owns(u, 0) holds, has the ray. In each of its `planes`, at
/// a from the middle, the ray is at b = (offsets[0](u, 0) + a · slopes[0](u, 0)) / along(u, 0) from
/// the middle of the other axis, and the voxel at b′ there has J = tent(b − b′) · length(u, 0) /
/// along(u, 0). The rays may diverge, and neighbours may be any number of voxels apart.
struct PlanarProjection {
  /// The whole problem or, in a batch, one member: a grid of one slice and a detector of one row.
  Projection part;

  /// The size of the batch. In a batch, member r is both slice r and row r. Members are
  /// independent, so their values may differ in scale by any factor.
  Index members = 1;

  Index slices = 1;
  Index rows = 1;
  Index view_stride = 0;
  Index row_stride = 0;
  std::vector<IndexMap> slice_of_row;  ///< One for each view.

  /// Calls apply(first voxel, first pixel) for each member. From those offsets on, the arrays are
  /// laid out as `part` describes.
  template <class Apply>
  void for_each_member(const Apply& apply) const {
    for (Index k = 0; k < members; ++k) apply(k * part.grid.voxels(), k * row_stride);
  }
};

/// Returns nothing if the projection is not planar.
std::optional<PlanarProjection> as_planar(const Projection& part);

/// Whether a projection has one slice and one row, and all its rays run in that slice's mid-plane.
bool is_2d(const Projection& part);

/// Describes a batch of `members` copies of a Projection for which is_2d() holds. Each member's
/// views are [view][column], and start `member_stride` floats after the previous member's.
PlanarProjection as_batch(const Projection& part, Index members, Index member_stride);

}  // namespace conebeam
