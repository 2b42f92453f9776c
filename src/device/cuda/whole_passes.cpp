#include "device/cuda/whole_passes.hpp"

#include <algorithm>
#include <cmath>

#include "device/cuda/ray_tiles.hpp"

namespace conebeam::cuda {
namespace {

/// Whether, in some planes, all of a pass's rays are far to one side of the grid along b.
bool stays_beside(const RayPass& pass, Range planes, const Projection& part) {
  // A ray can move this far within one tile. With this margin, no tile holds both the source and
  // voxels of the grid.
  constexpr float margin = joseph::tile_planes + 2;
  const float edge = margin - first_coordinate(part.grid.size[first_across(pass.axis)]);
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  for (const Index column : {pass.columns.begin, pass.columns.end - 1}) {
    for (const Index row : {pass.rows.begin, pass.rows.end - 1}) {
      const float u = first_coordinate(part.detector.columns) + float(column);
      const float v = first_coordinate(part.detector.rows) + float(row);
      if (!(pass.along(u, v) > 0)) return false;
      for (const Index plane : {planes.begin, planes.end - 1}) {
        const float a = first_coordinate(part.grid.size[pass.axis]) + float(plane);
        const float b = pass.miss(0, a, 0)(u, v) / pass.along(u, v);
        low = std::min(low, b);
        high = std::max(high, b);
      }
    }
  }
  return low > edge || high < -edge;
}

}  // namespace

std::vector<RayPass> with_all_planes(std::vector<RayPass> passes, const Projection& part) {
  for (RayPass& pass : passes) {
    const Index count = part.grid.size[pass.axis];
    const Range behind =
        pass.planes.begin > 0 ? Range{0, pass.planes.begin} : Range{pass.planes.end, count};
    if (!behind.empty() && stays_beside(pass, behind, part)) pass.planes = {0, count};
  }
  return passes;
}

}  // namespace conebeam::cuda
