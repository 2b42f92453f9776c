#pragma once

// The lattices of control points on which a B-spline is found and stored.

#include "conebeam/registration.hpp"

namespace conebeam {

/// The control points that cover a grid with the given number of cells along each axis, all of one
/// spacing.
Grid lattice_over(const Grid& grid, Size3 cells, double spacing);

/// The lattice of half the spacing over the same domain.
Grid subdivided(const Grid& lattice);

/// Coefficients on a lattice that approximate a transform's B-spline, which may have any lattice.
std::vector<float> resampled_spline(const Transform& transform, const Grid& lattice);

/// Adds control points around the lattice, over which the B-spline fades to 0. ITK takes it to be 0
/// beyond its domain, and a jump there would leave some points with two inverses or with none.
void fade_out(Transform& transform);

/// The largest size that fade_out() can give to a lattice of this size.
Size3 faded_size(Size3 lattice);

}  // namespace conebeam
