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

/// A box that is aligned with the world's axes. Its corners are in mm.
struct WorldBox {
  Vec3 low;
  Vec3 high;
};

/// The smallest box that holds all voxels of a grid, out to their faces.
WorldBox bounds_of(const Grid& grid);

/// The part of a grid whose voxels have their centres in a box. Where the box is thinner than a
/// voxel, the nearest layer is taken. Throws InputError if the box misses the grid.
Grid cropped(const Grid& grid, const WorldBox& box);

/// The properties of a grid that a user has chosen. The rest follow from the field of view.
struct GridOptions {
  std::optional<Size3> size;  ///< Default: as many voxels as cover the field of view.
  /// Default: the width of the field of view divided by `size` or, without a size, the width of a
  /// pixel at the axis.
  std::optional<Vec3> voxel;
  /// Default: the origin or, if the origin lies off to one side, the centre of the field of view.
  std::optional<Vec3> center;
  /// The region to cover, in place of `center`. It may come with a `size` or a `voxel`, but not
  /// both.
  std::optional<WorldBox> box{};
  std::optional<Grid> like{};  ///< A whole grid, in place of all the other fields.
};

/// Returns a grid with the axes of `whole`, changed as the options ask. Whatever the options leave
/// open is chosen to keep the same region and the same voxels. A box with no other option crops the
/// grid.
Grid regridded(const Grid& whole, const GridOptions& options);

/// Returns a grid whose slices are perpendicular to the rotation axis. Whatever the options leave
/// open follows from the geometry. The field of view of a helix is all that the scan sees. A
/// geometry with no rotation axis needs both a size and a voxel. Small shifts and tilts of the axis
/// do not change the grid, so scans from one instrument get the same grid.
Grid choose_grid(const Geometry& geometry, const GridOptions& options = {});

}  // namespace conebeam
