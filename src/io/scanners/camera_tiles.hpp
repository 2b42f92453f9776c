#pragma once

#include <memory>
#include <vector>

#include "conebeam/scan.hpp"

// Joins views that a camera took from several positions in a row. Each stored image holds these
// tiles side by side, from left to right, and neighbouring tiles overlap by some columns.

namespace conebeam::scanners {

/// How a tile meets the one to its left.
struct Seam {
  Index overlap = 0;  ///< The number of columns that both tiles show.
  double gain = 1;    ///< The right tile's brightness divided by the left tile's.
};

/// Measures the seams of `tiles` equally wide tiles in a sample of the views. Each overlap is
/// sought within 50% of `stated_overlap`, which is kept unless another fits clearly better. Throws
/// InputError unless neighbouring tiles show the same thing, in the same rows.
std::vector<Seam> measure_seams(const ProjectionSource& stored, Index tiles, Index stated_overlap);

/// Joins the tiles of each image into one wide view. Tiles are dimmed to match the darkest, so that
/// no count overflows, and each fades linearly into the next.
std::shared_ptr<const ProjectionSource> joined_tiles(std::shared_ptr<const ProjectionSource> stored,
                                                     std::vector<Seam> seams);

}  // namespace conebeam::scanners
