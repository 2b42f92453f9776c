#pragma once

// Corrects the beam hardening of a known spectrum in water and bone (Joseph and Spital, J. Comput.
// Assist. Tomogr. 2 (1978) 100).

#include "conebeam/fdk.hpp"
#include "physics/spectrum.hpp"
#include "views/scatter_estimate.hpp"

namespace conebeam::physics {

/// The values that water and solid bone get after the correction, in 1/mm.
struct TargetAttenuation {
  double water;
  double bone;
};

/// The tables of ScatterCorrection::linearisation.
CoarseImages linearisation_tables(const Spectrum& spectrum, bool has_bowtie,
                                  TargetAttenuation targets);

/// ScatterCorrection::bone for each pixel of a geometry. The body is in units of water's
/// attenuation, and is continued along the axis.
CoarseImages project_bone(const Volume& body, const Geometry& geometry, TargetAttenuation targets,
                          const FdkOptions& options);

}  // namespace conebeam::physics
