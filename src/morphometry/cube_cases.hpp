#pragma once

// The table of marching cubes (Lorensen and Cline, SIGGRAPH 21, 163, 1987). Corner c of a cube lies
// at (c & 1, c >> 1 & 1, c >> 2), and bit c of a case is set if that corner is material.

#include <array>
#include <vector>

namespace conebeam::morphometry {

/// The edge that starts at a corner and runs up an axis.
struct CubeEdge {
  int corner;
  int axis;

  friend auto operator<=>(CubeEdge, CubeEdge) = default;
};

struct CubeTriangle {
  std::array<CubeEdge, 3> edges;  ///< Counter-clockwise, as seen from the background.
  int background;                 ///< A corner of the background that the triangle faces.
};

/// The triangles of each case. Background corners are joined only along a cube's edges, in every
/// case alike, so neighbouring cubes agree on their common face and the surface is closed.
const std::array<std::vector<CubeTriangle>, 256>& cube_cases();

}  // namespace conebeam::morphometry
