#pragma once

#include <optional>

#include "conebeam/scan.hpp"

namespace conebeam {

struct Unbinned {
  Scan scan;
  Detector bin;
};

/// What binned() made a scan from, unless its pixels or its exposure have been replaced since.
std::optional<Unbinned> unbinned(const Scan& scan);

}  // namespace conebeam
