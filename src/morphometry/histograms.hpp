#pragma once

#include <vector>

#include "conebeam/processor.hpp"

namespace conebeam::morphometry {

inline constexpr Index histogram_bins = 512;

/// Histograms of a volume's values, by how steep the volume is around each voxel. The voxels of
/// edges fill the valleys between the materials' peaks, so a histogram without them is far clearer
/// (Weszka and Rosenfeld, IEEE Trans. Syst. Man Cybern. 9, 38, 1979).
struct Histograms {
  Interval range;
  std::vector<Index> constant;  ///< Voxels with no gradient at all, as in a fill or a drawn shape.
  std::vector<Index> flat;      ///< Of the others, the half whose gradients are the least.
  std::vector<Index> steep;     ///< The rest.

  [[nodiscard]] double value_at(double bin) const {
    return std::lerp(range.low, range.high, (bin + 0.5) / histogram_bins);
  }
};

/// Throws InputError if the volume has only one value.
Histograms histograms_of(const VolumeSource& volume, const Processor& processor);

}  // namespace conebeam::morphometry
