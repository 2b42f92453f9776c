#pragma once

// Removes the Monte Carlo noise from images of scatter, which itself changes slowly across a
// detector and along an orbit. Both functions use local regression: they fit a parabola about each
// point, with Gaussian weights (Cleveland 1979). Unlike a blur, that keeps peaks and edges at their
// height.

#include "conebeam/orbit.hpp"
#include "views/coarse_image.hpp"

namespace conebeam::physics {

/// Smooths each image by itself.
CoarseImages smoothed_across(CoarseImages images);

/// Smooths and interpolates along the orbit. It takes an image for each view of `known`, and
/// returns one for each view of `wanted`. Both geometries lie on the same orbit.
CoarseImages smoothed_along(const CoarseImages& images, const Geometry& known,
                            const Geometry& wanted, const Orbit& orbit);

}  // namespace conebeam::physics
