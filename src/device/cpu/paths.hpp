#pragma once

// Chooses from the geometry how the back-projector vectorises its voxels. None of this depends on
// the instruction set.

#include <array>
#include <span>
#include <string_view>

#include "device/fdk_job.hpp"

namespace conebeam::cpu {

enum class Path {
  upright,  ///< Vectors run along z. A voxel's column and depth must not depend on z.
  tilted,   ///< Vectors run along z. It suits any matrix, and is fast if z crosses few columns.
  slanted,  ///< Vectors lie within a slice, and read a copy of their pixels. It suits laminography.
  general,  ///< Vectors lie within a slice, and gather their pixels.
};

std::string_view to_string(Path path);

/// With fewer slices, vectors along z would be mostly empty.
inline constexpr Index fewest_slices = 4;

/// The fastest path that is correct for every view. `window_rows` is Target::window_rows.
Path choose_path(const FdkJob& job, int window_rows);

/// A box of the grid's voxels, as ranges along x, y and z.
using Box = std::array<Range, 3>;

/// The extremes of a form within a box.
double least(const LinearForm& form, const Box& box);
double most(const LinearForm& form, const Box& box);

/// A bound on how many rows a voxel's projection moves for one step in z, over a box and all views.
double largest_row_step(std::span<const ProjectionMatrix> matrices, const Box& box);

/// The most voxels along z, from 1 to `lanes`, that can be interpolated from `rows` rows.
int run_length(double row_step, int rows, int lanes);

}  // namespace conebeam::cpu
