#pragma once

#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/grid.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// What a scan shows of whether a grid holds its object, from the best case to the worst.
enum class Containment {
  inside,    ///< The rays show air beyond the grid, wherever they leave it.
  unseen,    ///< The detector cuts the object off, so the views cannot show where it ends.
  touching,  ///< That, and the object also reaches a face of the grid. It may or may not end there.
  outside,   ///< Rays that miss the grid meet the object, or a solver piles it up at a face.
};

/// Judges from a few hundred rows of a scan of float32 line integrals, in some milliseconds.
Containment containment_of(const Scan& scan, const Grid& grid);

/// What to tell a caller whose arrays are solved on the grid alone.
std::vector<Diagnostic> diagnostics_of(Containment containment);

}  // namespace conebeam
