#pragma once

#include "conebeam/automatic.hpp"

namespace conebeam::job {

/// Whether the options ask for the metal correction. --metal-threshold implies --metal, unless that
/// is explicitly turned off.
bool asks_for_metal(const ScanOptions& options);

/// Searches for metal, with the corrections that have been chosen so far. If the correction is to
/// be made, it sets `metal` and its estimate in `chosen.options`. It reports what it found in
/// `chosen`.
void choose_metal(const Scan& scan, ChosenCorrections& chosen);

}  // namespace conebeam::job
