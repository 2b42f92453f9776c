#pragma once

#include <optional>

#include "conebeam/diagnostic.hpp"
#include "solve/solved_volume.hpp"

namespace conebeam {

/// Returns a doubt if a plate seems to be thicker than the grid. Rays that all cross a plate from
/// one side do not measure its thickness. But a solver piles up whatever lies beyond the grid in
/// the first or last slice, which then stands out from the slices near it.
std::optional<Diagnostic> doubt_of_thickness(const SolvedVolume& solved);

}  // namespace conebeam
