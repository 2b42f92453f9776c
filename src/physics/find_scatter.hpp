#pragma once

#include <memory>
#include <optional>

#include "conebeam/fdk.hpp"
#include "physics/spectrum.hpp"
#include "views/scatter_estimate.hpp"

namespace conebeam::physics {

struct ScatterSearch {
  BeamSettings beam;
  /// An anti-scatter grid's transmission of scatter, divided by its transmission of the primary
  /// beam.
  double grid_transmission = 1;
  /// The value that water gets after the correction, in 1/mm. The default is the mean attenuation
  /// of 100 mm of water without the correction.
  std::optional<double> water{};
  /// The total number of photons to simulate. The default grows with the scatter-to-primary ratio.
  std::optional<Index> photons{};
};

/// How an estimate agrees with the scan that it was made for.
struct ScatterEvidence {
  /// The median and the 99th percentile of the scatter-to-primary ratio behind the body.
  double median_scatter_to_primary = 0;
  double high_scatter_to_primary = 0;
  /// The 99th percentile of the simulated scatter divided by the whole measured signal. A value
  /// above 1 is physically impossible.
  double high_scatter_fraction = 0;
  /// The corrected density of the body's main material, where water is 1. The core is the part that
  /// the correction raises most, and the rim is the part that it raises least.
  double core_density = 0;
  double rim_density = 0;
  /// The share of the body's attenuation that lies in voxels far denser than bone.
  double metal_share = 0;
};

struct FoundScatter {
  std::shared_ptr<const ScatterEstimate> estimate;
  double water;        ///< The value of water after the correction, in 1/mm.
  double mean_energy;  ///< The mean energy of the photons after the filter, in keV.
  double bowtie;       ///< The bowtie's greatest thickness in mm of aluminium, or 0.
  ScatterEvidence evidence;
};

/// Estimates a scan's scatter by photon transport, within the options' devices and budgets. Throws
/// InputError for a geometry that the method does not support.
FoundScatter find_scatter(const Scan& scan, const ScatterSearch& search, const FdkOptions& options);

}  // namespace conebeam::physics
