#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conebeam/corrections.hpp"
#include "conebeam/orbit.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// A scan as the ramp filter needs it: with rows that lie along the source's motion, and that
/// either end in air or are going to be continued.
struct PreparedScan {
  std::optional<Scan> changed;  ///< Absent if the given scan will do, to avoid a copy.
  Orbit orbit;                  ///< The orbit of the scan before it was turned.
  Corrections corrections;      ///< The corrections, with `truncation` decided.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  bool truncated = false;  ///< The sample showed rows that end inside the object.
};

/// Reads a sample of the rows, unless the scan is live or `truncation` is false. Throws InputError
/// if FDK cannot reconstruct the orbit at all.
PreparedScan prepare_for_filter(const Scan& scan, const Corrections& corrections);

}  // namespace conebeam
