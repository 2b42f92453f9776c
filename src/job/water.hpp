#pragma once

#include <optional>

#include "conebeam/diagnostic.hpp"
#include "conebeam/options.hpp"
#include "conebeam/scan.hpp"

namespace conebeam::job {

/// Judges the value of --hu. One that clinical X-rays cannot give is a doubt, unless a few trial
/// slices show an object that attenuates about that much, as at a synchrotron's low energies.
std::optional<Diagnostic> doubt_about_water(const Scan& scan, const ScanOptions& options);

}  // namespace conebeam::job
