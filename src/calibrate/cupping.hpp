#pragma once

#include <array>
#include <optional>
#include <vector>

#include "conebeam/types.hpp"

// Empirical cupping correction (Kachelriess, Sourbelle and Kalender, Med. Phys. 33, 1269, 2006).
// The correction is a weighted sum, or mix, of a few basis curves that are applied to the line
// integrals. FDK is linear, so the corrected slice is the same mix of the slices that each curve
// gives. The best correction is therefore found by mixing a few slices.

namespace conebeam::cupping {

inline constexpr int curves = 4;

/// One weight or value for each basis curve. The first curve is the identity.
using Mix = std::array<double, curves>;

/// One slice, reconstructed once with each curve. Voxels outside the field of view are exactly 0.
struct Slices {
  Index columns = 0;
  Index rows = 0;
  std::array<std::vector<float>, curves> of_curve;
};

/// The most memory that flattest_mix() needs for each voxel, including the slices themselves.
inline constexpr Index bytes_per_voxel = 40;

/// The best mix, and measures of how well it fits. The measures are fractions of the main
/// material's mean value.
struct Fit {
  /// The curves' weights, which preserve the material's mean. All but the first are at least 0.
  Mix mix{1};
  double cupping = 0;  ///< The range of the change that the mix makes to the material.
  double change = 0;   ///< The RMS of that change.
  double noise = 0;    ///< The noise of the cells' mean values after the correction.
  double pattern = 0;  ///< The RMS of the unevenness that remains beyond that noise.
  double others = 0;   ///< The mass of all other materials, divided by that of the main one.
  /// The fraction of the correction that also flattens the air and the cavities. It is 1 for beam
  /// hardening, and 0 for a real density gradient. It is absent if the mix changes those regions
  /// too little to tell.
  std::optional<double> agreement;
};

/// Finds the mix that makes the main material flattest. Returns nothing if no material is thick
/// enough to measure.
std::optional<Fit> flattest_mix(const Slices& slices);

}  // namespace conebeam::cupping
