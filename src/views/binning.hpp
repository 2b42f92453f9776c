#pragma once

#include <optional>

#include "conebeam/scan.hpp"

namespace conebeam {

struct Unbinned {
  Scan scan;
  Detector bin;
};

/// The scan and the bin size that were given to binned(). The result is empty if the scan is not
/// binned, or if its pixels or its exposure have been replaced since.
std::optional<Unbinned> unbinned(const Scan& scan);

}  // namespace conebeam
