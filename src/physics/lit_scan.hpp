#pragma once

#include "conebeam/scan.hpp"

namespace conebeam::physics {

/// The part of a scan that the beam illuminated, turned so that its rows run along the source's
/// motion.
struct LitScan {
  Scan scan;
  bool truncated;  ///< Whether the rows end inside the body.
};

/// Scatter comes from everything that the beam illuminated. So this restores what was cropped, and
/// leaves out the edges that lie behind the collimator.
LitScan lit_scan(const Scan& scan);

}  // namespace conebeam::physics
