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
  std::optional<Scan>
      changed;              ///< Absent if the given scan serves, which spares a copy of its flat.
  Orbit orbit;              ///< Of the scan before it was turned.
  Corrections corrections;  ///< With `truncation` settled.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  bool truncated = false;  ///< The sample showed rows that end inside the object.
};

/// Reads a sample of the rows, unless the views are yet to come or `truncation` is false. Throws
/// InputError if FDK cannot serve the orbit at all.
PreparedScan prepare_for_filter(const Scan& scan, const Corrections& corrections);

}  // namespace conebeam
