#pragma once

#include <optional>

#include "conebeam/grid.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam {

/// The detector rows and the enlarged grid that a solver needs for a wanted grid. A solver
/// attributes all of a ray's attenuation to the voxels in its grid. So a region of an object is
/// right only if everything else that its rays cross is solved for too.
struct Enclosure {
  Range rows;              ///< The detector rows that are used.
  Grid grid;               ///< The wanted voxels, and as many around them as those rows need.
  Size3 corner{};          ///< Where the wanted voxels start in `grid`. Any outside it are air.
  bool in_slices = false;  ///< The object is taken to be a plate that lies within the slices.
};

/// The circle or helix of a scan whose rays run across its axis, so that its field of view is a
/// cylinder. There is none for laminography or linear tomosynthesis.
std::optional<Orbit> orbit_around(const Geometry& geometry, const Grid& grid);

/// The views of a helix that affect a grid: those that see its slices, and half a turn on either
/// side to determine the other voxels that their rays cross. Other orbits need all their views.
Range relevant_views(const Geometry& geometry, const Grid& grid, const Orbit& orbit);

// Each of these throws InputError if no view sees the wanted grid.

/// The enclosure for an object that lies within the wanted grid.
Enclosure confined_to(const Geometry& geometry, const Grid& wanted);

/// The enclosure for an object that lies within an orbit's field of view, and may be of any length.
Enclosure enclose_in_cylinder(const Geometry& geometry, const Grid& wanted, const Orbit& orbit);

/// Drops the voxels that lie well beyond the sides of an orbit's field of view. Few rays cross
/// them, so a solver would spread some of the object into them and leave the object too faint.
Enclosure trimmed(Enclosure enclosure, const Orbit& orbit);

/// The enclosure for a plate that lies within the grid's thickness, and that all rays cross from
/// the same side. Unless the views are `truncated`, the plate lies within every view. No voxels are
/// added if the rays come from all sides.
Enclosure enclose_in_layer(const Geometry& geometry, const Grid& wanted, bool truncated);

}  // namespace conebeam
