#pragma once

#include <array>
#include <optional>

#include "conebeam/geometry.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// Where the voxels of a volume lie in the world. Voxels are stored [z][y][x].
struct Grid {
  Size3 size{};
  Vec3 voxel{1, 1, 1};  ///< Spacing in mm.
  Vec3 center;          ///< In world coordinates.
  /// The world direction in which each index grows: the columns of ITK's direction matrix.
  std::array<Vec3, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

  [[nodiscard]] Index slice_voxels() const { return size[0] * size[1]; }
  [[nodiscard]] Index voxels() const { return slice_voxels() * size[2]; }

  /// The world position of a voxel index, which need not be whole.
  [[nodiscard]] Vec3 position(Vec3 index) const {
    Vec3 point = center;
    for (int a = 0; a < 3; ++a) {
      point = point + (index[a] - 0.5 * double(size[a] - 1)) * voxel[a] * axes[a];
    }
    return point;
  }

  /// The centre of the first voxel.
  [[nodiscard]] Vec3 origin() const { return position({}); }
};

/// Throws InputError unless the grid is finite, not empty and within the limits.
void validate(const Grid& grid);

/// A region whose faces lie across the world's axes. Its corners are in mm.
struct WorldBox {
  Vec3 low;
  Vec3 high;
};

/// The smallest box that holds all voxels of a grid, out to their faces.
WorldBox bounds_of(const Grid& grid);

/// The part of a grid whose voxels have their centres in a box. Where the box is thinner than a
/// voxel, the nearest layer is taken. Throws InputError if the box misses the grid.
Grid cropped(const Grid& grid, const WorldBox& box);

/// The parts of a grid that a user has chosen.
struct GridOptions {
  std::optional<Size3> size;   ///< Default: as many voxels as cover the field of view.
  std::optional<Vec3> voxel;   ///< Default: the field's width over `size`, or else the resolution.
  std::optional<Vec3> center;  ///< Default: the origin or, if that is off to a side, the field's.
  /// The region to cover, in place of `center`. It takes either a `size` or a `voxel`.
  std::optional<WorldBox> box{};
  std::optional<Grid> like{};  ///< A whole grid, in place of all the other fields.
};

/// A grid with the axes of `whole`, changed as the options ask. What they leave open is chosen so
/// that it covers the same region, with the same voxels. A box alone crops it.
Grid regridded(const Grid& whole, const GridOptions& options);

/// A grid whose slices lie across the rotation axis, with the rest filled in from the geometry.
/// A helix's field is all that it sees. Views with no axis need a size and a voxel. Small shifts
/// and tilts of the axis do not change the grid, so the scans of one instrument share one.
Grid choose_grid(const Geometry& geometry, const GridOptions& options = {});

}  // namespace conebeam
