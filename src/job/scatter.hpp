#pragma once

#include "conebeam/automatic.hpp"

namespace conebeam::job {

/// Estimates the scatter for `--scatter auto`, with the corrections that have been chosen so far.
/// If the correction is to be made, it sets `scatter` and its estimate in `chosen.options`. It
/// reports what it found in `chosen`.
void choose_scatter(const Scan& scan, ChosenCorrections& chosen);

}  // namespace conebeam::job
