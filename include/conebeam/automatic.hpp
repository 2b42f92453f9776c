#pragma once

#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/options.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// The corrections that a scan was found to need.
struct ChosenCorrections {
  ScanOptions options;  ///< The given options, with found values in place of "auto".
  std::vector<std::string> notes;
  /// If the data cannot support an estimate that was asked for, a doubt here names it, and
  /// `options` leaves that correction out.
  std::vector<Diagnostic> warnings;
};

/// Measures the scan to choose each correction that the options set to "auto". With the option
/// `automatic`, it also chooses those that the options do not mention. The measurements use the
/// options' devices and memory budgets. run(), info() and fdk() of an OpenedScan call this function
/// themselves.
ChosenCorrections choose_corrections(const Scan& scan, const ScanOptions& options);

}  // namespace conebeam
