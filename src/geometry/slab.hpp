#pragma once

#include "conebeam/grid.hpp"

namespace conebeam {

/// The grid of a range of another grid's slices. The range may extend beyond that grid.
inline Grid slab_of(Grid grid, Range slices) {
  const auto middle = [](Index size) { return 0.5 * double(size - 1); };
  grid.center = grid.position(
      {middle(grid.size[0]), middle(grid.size[1]), double(slices.begin) + middle(slices.size())});
  grid.size[2] = slices.size();
  return grid;
}

}  // namespace conebeam
