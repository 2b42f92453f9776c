#pragma once

#include <optional>

#include "conebeam/volume.hpp"

namespace conebeam::metal {

/// Scatter and the beam's energy move the value of soft tissue by less than this factor.
inline constexpr double tissue_spread = 1.8;

/// The object's main material, which in a patient is soft tissue. Its level and noise are in 1/mm.
struct Tissue {
  float level = 0;    ///< 0 if the volume holds no object.
  float noise = 0;    ///< The standard deviation of one voxel.
  float cupping = 0;  ///< The fraction of `level` by which the tissue is darker near the axis.
  double cross_section = 0;  ///< The mean area in mm² of tissue and denser parts in a slice.
};

/// Measures the main material. Its level is the value that most of the object lies close to, unless
/// that is lung. If `water` is known, the level is the commonest value near `water`. Only voxels
/// within `radius` mm of the middle of their slice count.
Tissue find_tissue(const Volume& volume, double radius, std::optional<double> water);

/// Turns a volume whose metal is gone into the prior: air and soft tissue are made flat, which rids
/// them of streaks, and bone keeps its values.
void flatten(Volume& volume, float level);

}  // namespace conebeam::metal
