#pragma once

#include <span>
#include <vector>

#include "conebeam/morphometry.hpp"

namespace conebeam::morphometry {

/// What a background voxel is part of, if it is not the pore that has this number.
inline constexpr std::int32_t open_air = -1;

/// Traces the material's surface by marching cubes, slice by slice. It adds the areas and the
/// enclosed volumes to a result, and to the pores that the result lists.
///
/// To close the surface, the volume is wrapped in two layers that lie just inside and just outside
/// its faces. The inner one repeats the outermost voxels, and the outer one is background.
class SurfaceTracer {
 public:
  SurfaceTracer(const Grid& grid, const std::function<void(const MeshPiece&)>& mesh,
                Morphometry& result);

  /// Takes the levels of the next slice and, for its background voxels, their pores' numbers.
  void add(std::span<const float> levels, std::span<const std::int32_t> pores);

 private:
  /// One wrapped slice, and the vertices that lie in it or between it and the layer below.
  struct Layer {
    std::vector<float> levels;
    std::vector<std::int32_t> pores;
    /// For each axis and node, the index in `vertices` of any vertex on the edge that ends there.
    std::array<std::vector<std::uint32_t>, 3> edges;
    std::vector<Vec3> vertices;      ///< From the grid's centre, in mm.
    std::uint32_t first_number = 0;  ///< The number of its first vertex in the whole mesh.
  };

  void advance(std::span<const float> levels, std::span<const std::int32_t> pores);
  void wrap(std::span<const float> levels, std::span<const std::int32_t> pores);
  void add_vertices();
  void add_triangles();
  void add_cube(Index x, Index y, int material);

  Grid grid_;
  const std::function<void(const MeshPiece&)>& mesh_;
  Morphometry& result_;
  Index width_, height_;                      ///< Of a wrapped slice.
  std::array<std::vector<Vec3>, 3> offsets_;  ///< Of each node along each axis, from the centre.
  bool is_mirrored_;
  Index z_ = 0;  ///< The index of the upper layer.
  Layer lower_, upper_;
  MeshPiece piece_;
};

}  // namespace conebeam::morphometry
