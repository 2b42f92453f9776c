#pragma once

// The coarse search for one volume's position relative to another.

#include "stitch/pair.hpp"

namespace conebeam::stitching {

/// Candidate poses. A correct one is accurate to about one cell of the search.
struct Guesses {
  std::vector<Pose> peaks;  ///< The most likely come first.
  Pose at_stated_z = Pose::Zero();
};

/// Tries every shift near the stated position.
Guesses search_near(const Pair& pair, const Lanes& lanes);

/// Tries every position along z at which the moving volume would extend the fixed one.
Guesses search_everywhere(const Pair& pair, const Lanes& lanes);

}  // namespace conebeam::stitching
