#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conebeam/stitch.hpp"
#include "stitch/blend.hpp"

namespace conebeam::stitching {

/// Where each volume goes in the joined one.
struct Layout {
  Grid grid;
  std::vector<PlacedPart> parts;
  std::vector<Placement> placements;
  std::vector<std::string> notes;
};

/// Throws InputError unless the volumes' slices are parallel, and their grids overlap in a chain.
void check_grids(const std::vector<VolumeSource>& volumes);

/// Places each volume relative to the first, by registering it to a neighbour that is already
/// placed. `doubt` is called for a volume whose position the overlap does not show. If `doubt`
/// returns without throwing, that volume stays where its grid puts it.
Layout lay_out(std::vector<Part> parts, const Lanes& lanes,
               const std::function<void(const Diagnostic&)>& doubt);

}  // namespace conebeam::stitching
