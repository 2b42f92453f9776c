#include "geometry/footprint.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <limits>

namespace conebeam {

ProjectionMatrix in_voxels(const ProjectionMatrix& matrix, const Grid& grid) {
  const auto convert = [&](const LinearForm& form) {
    const auto along = [&](int a) { return grid.voxel[a] * dot(form.gradient, grid.axes[a]); };
    return LinearForm{{along(0), along(1), along(2)}, form(grid.origin())};
  };
  return {convert(matrix.column), convert(matrix.row), convert(matrix.depth)};
}

ValueRange values_over(const LinearForm& form, Vec3 low, Vec3 high) {
  double spread = 0;
  for (int a = 0; a < 3; ++a) spread += 0.5 * std::abs(form.gradient[a] * (high[a] - low[a]));
  const double middle = form(0.5 * (low + high));
  return {middle - spread, middle + spread};
}

std::vector<Range> rows_of_slices(std::span<const ProjectionMatrix> matrices, Size3 size,
                                  Index detector_rows) {
  // The slack is in rows. Devices round and linearise coordinates, by a small part of a pixel.
  constexpr double slack = 0.25;
  const auto last_x = double(size[0] - 1);
  const auto last_y = double(size[1] - 1);
  std::vector<Range> rows(size[2]);
  tbb::parallel_for(Index{0}, size[2], [&](Index slice) {
    const auto z = double(slice);
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    // A projection keeps a rectangle convex, so its corners bound it.
    for (const ProjectionMatrix& matrix : matrices) {
      for (const Vec3 corner :
           {Vec3{0, 0, z}, {last_x, 0, z}, {0, last_y, z}, {last_x, last_y, z}}) {
        const double row = matrix.row(corner) / matrix.depth(corner);
        low = std::min(low, row);
        high = std::max(high, row);
      }
    }
    const auto inside = [&](double row) {
      return Index(std::clamp(row, 0.0, double(detector_rows - 1)));
    };
    rows[slice] = {inside(low - slack), inside(high + slack + 1) + 1};
  });
  return rows;
}

Range band_of(std::span<const Range> slice_rows, Range slices) {
  // Each voxel column's row is monotonic in z, so the outer slices hold the extremes.
  const Range first = slice_rows[slices.begin];
  const Range last = slice_rows[slices.end - 1];
  return {std::min(first.begin, last.begin), std::max(first.end, last.end)};
}

}  // namespace conebeam
