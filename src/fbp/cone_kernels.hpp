#pragma once

#include "device/row_corrections.hpp"
#include "views/stack.hpp"

namespace conebeam::kernels {

/// Cuts each row into `pieces` runs of columns, and averages the corrected line integrals of each
/// run's good pixels. A run without good pixels gives NaN. The element's x is the run's index.
struct AverageRowPieces {
  Stack in;
  const float* values;  ///< The stack's line integrals, in which bad pixels are not finite.
  RowCorrections how;
  int pieces;
  float* means;  ///< For each row, as [view][piece].
  Index stride;  ///< The floats from one row's means to the next row's.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float* row = values + in.at(0, e.y, e.z);
    const float scatter = in.lights[in.views[e.z]].scatter;
    float sum = 0;
    int good = 0;
    for (int x = e.x * in.columns / pieces; x < (e.x + 1) * in.columns / pieces; ++x) {
      if (!is_good(row[x])) continue;
      sum += corrected(&how, scatter, row[x]);
      ++good;
    }
    means[e.y * stride + Index{e.z} * pieces + e.x] = good > 0 ? sum / float(good) : NAN;
  }
};

/// A function of the height alone, which is linear between the entries of a table and 0 beyond it.
struct AxialProfile {
  const float* table;
  int length;
  Vec3 gradient;  ///< gradient · (x, y, z) + offset is a voxel's position in the table.
  double offset;

  [[nodiscard]] CONEBEAM_HOST_DEVICE float at(int x, int y, int z) const {
    const double place = gradient.x * x + (gradient.y * y + (gradient.z * z + offset));
    if (!(place >= 0 && place < length - 1)) return 0;
    const auto entry = int(place);
    return table[entry] + float(place - entry) * (table[entry + 1] - table[entry]);
  }
};

/// Adds a profile to some slices, of which the first is slice `first` of the grid.
struct AddAxialProfile {
  AxialProfile profile;
  int first;
  float* slices;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    slices[e.at] += profile.at(e.x, e.y, first + e.z);
  }
};

using cone_list = KernelList<AverageRowPieces, AddAxialProfile>;

}  // namespace conebeam::kernels
