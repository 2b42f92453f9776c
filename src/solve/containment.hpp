#pragma once

#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/grid.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// Whether a grid contains the object, as far as the scan shows, from the best case to the worst.
enum class Containment {
  inside,    ///< The rays show air beyond the grid, wherever they leave it.
  unseen,    ///< The detector cuts the object off, so the views cannot show where it ends.
  touching,  ///< As `unseen`, but the object also reaches a face of the grid.
  outside,   ///< Rays that miss the grid meet the object, or a solver piles it up at a face.
};

/// Decides from a few hundred rows of a scan of float32 line integrals. It takes some milliseconds.
Containment containment_of(const Scan& scan, const Grid& grid);

/// The warnings for a caller whose arrays are solved on the given grid alone.
std::vector<Diagnostic> diagnostics_of(Containment containment);

}  // namespace conebeam
