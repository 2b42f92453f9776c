#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

struct FoundHardening {
  /// The coefficients for Corrections::beam_hardening. They are {0, 1}, which changes nothing, if
  /// no correction is needed or none can be found.
  std::vector<double> polynomial{0, 1};
  /// The cupping that the polynomial removes: how far the material's rim lay above its core, as a
  /// fraction of the material's mean value.
  double cupping = 0;
  /// Why the data cannot support a fit, if they cannot.
  std::optional<std::string> obstacle;
};

/// Finds the polynomial that removes the cupping from an object of one material, using one coarse
/// slice of the scan itself. The material keeps its mean value. The options give the devices, the
/// memory budgets and the corrections to apply first. docs/corrections.md has the method and its
/// limits. Throws InputError if the scan cannot be read, or if a budget is too small.
FoundHardening find_beam_hardening(const Scan& scan, const FdkOptions& options = {});

}  // namespace conebeam
