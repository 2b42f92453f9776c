#pragma once

#include "conebeam/array.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam {

/// These throw InputError, naming both sizes, unless an array holds a whole volume or all the
/// views, for each member of a batch.
void require_size(std::size_t values, const Grid& grid, Index batch = 1);
void require_size(std::size_t values, const Geometry& geometry, Index batch = 1);

/// Throws InputError if an output would overwrite an input.
void require_apart(const ArrayRef<const float>& input, const ArrayRef<float>& output);

}  // namespace conebeam
