#pragma once

// A bowtie filter dims and hardens the beam towards the sides of the detector. The flat image shows
// by how much.

#include "conebeam/scan.hpp"
#include "physics/spectrum.hpp"
#include "views/coarse_image.hpp"

namespace conebeam::physics {

/// No bowtie transmits less than this fraction, so darker pixels lie behind the collimator.
inline constexpr float least_transmission = 0.02F;

/// The fraction of the open beam's signal that passes the bowtie, for each pixel of a binned scan.
/// The result is the single value 1 if the scan has no flat image, or if the flat shows no bowtie.
CoarseImages bowtie_transmission(const Scan& scan);

/// Converts each transmission to the thickness of aluminium, in mm, that would give it.
CoarseImages bowtie_thickness(CoarseImages transmission, const Spectrum& spectrum);

}  // namespace conebeam::physics
