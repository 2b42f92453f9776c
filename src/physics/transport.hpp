#pragma once

#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/volume.hpp"
#include "device/queue.hpp"
#include "physics/spectrum.hpp"
#include "views/coarse_image.hpp"

namespace conebeam::physics {

/// The input of a simulation. In each view the beam just fills the detector, which must be flat.
struct TransportScene {
  const Geometry& geometry;  ///< Its pixels are the cells in which scatter is tallied.
  const Spectrum& spectrum;
  const CoarseImages& bowtie;  ///< The mm of aluminium in front of each part of the detector.
  /// Each voxel's attenuation relative to water. Voxels are cubes, and those at a slice's edge are
  /// air.
  const Volume& body;
  double continued;  ///< How far the first and the last slice are extended along the axis, in mm.
  double thickness;  ///< The mm of water that a typical ray crosses.
};

/// The memory that simulate_scatter() needs for a body of this many voxels.
MemoryUse transport_memory(const Queue& queue, const Geometry& geometry, Index voxels);

/// The scatter that reaches each pixel, divided by the signal that the open beam would give there
/// without the bowtie. `photons` holds the approximate number of photons for each view. The result
/// is the same on every run.
CoarseImages simulate_scatter(Queue& queue, const TransportScene& scene,
                              std::span<const Index> photons);

}  // namespace conebeam::physics
