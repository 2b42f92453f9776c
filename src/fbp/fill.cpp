#include "fbp/fill.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "fbp/fill_kernels.hpp"
#include "support/pieces.hpp"

namespace conebeam {

void OutsideFill::apply(Index z, std::span<float> slice) const {
  auto row = slice.begin();
  for (const Range run : field.runs(grid, z)) {
    std::fill(row, row + run.begin, 0.0F);
    std::fill(row + run.end, row + grid.size[0], 0.0F);
    row += grid.size[0];
  }
}

void OutsideFill::apply(Range slices, float* volume, Queue& queue) const {
  // The table of runs is kept small enough to be left out of the memory budgets.
  constexpr Index most_runs = Index{1} << 17;
  const Index rows = grid.size[1];
  const Index thickness = std::min(most_runs / rows, slices.size());
  std::vector<float> ends(2 * rows * thickness);
  const Memory uploaded = queue.allocate(std::ssize(ends));
  for_each_piece(slices, thickness, [&](Range slab) {
    tbb::parallel_for(slab.begin, slab.end, [&](Index z) {
      float* end = &ends[2 * rows * (z - slab.begin)];
      for (const Range run : field.runs(grid, z)) {
        *end++ = float(run.begin);
        *end++ = float(run.end);
      }
    });
    queue.copy(ends.data(), std::ssize(ends), uploaded.get());
    queue.for_each(
        {grid.size[0], rows, slab.size()},
        kernels::FillOutside{volume + slab.begin * grid.slice_voxels(), uploaded.get(), int(rows)});
  });
  queue.finish();
}

}  // namespace conebeam
