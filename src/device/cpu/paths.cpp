#include "device/cpu/paths.hpp"

#include <algorithm>
#include <cmath>

namespace conebeam::cpu {
namespace {

/// Treating a detector as upright may move a sample by this many pixels, which is as much as
/// float32 rounding moves it anyway.
constexpr double upright_tolerance = 1e-5;

/// Above this many columns per step in z, Path::general is faster than Path::tilted.
constexpr double most_tilted_columns = 0.25;

/// Path::general is also faster above this many rows per step, where neighbouring pillars share too
/// few pixels.
constexpr double most_tilted_rows = 3.5;

/// If neighbouring voxels of a slice project more rows apart than this, Path::slanted is faster
/// than Path::tilted.
constexpr double most_tilted_slant = 0.4;

/// A margin at the end of a run's window, in rows, which allows for float32 rounding.
constexpr double window_margin = 0.02;

Vec3 middle(const Box& box) {
  const auto of = [](Range range) { return 0.5 * double(range.begin + range.end - 1); };
  return {of(box[0]), of(box[1]), of(box[2])};
}

/// The most by which a form differs, within a box, from its value in the middle.
double spread(const LinearForm& form, const Box& box) {
  double sum = 0;
  for (int a = 0; a < 3; ++a) sum += std::abs(form.gradient[a]) * double(box[a].size() - 1);
  return sum / 2;
}

/// A bound, within a box, on how far the coordinate form / depth moves for one step in z.
double largest_step(const LinearForm& form, const LinearForm& depth, const Box& box) {
  const LinearForm numerator = form.gradient.z * depth + -depth.gradient.z * form;
  const double nearest = least(depth, box);
  return (std::abs(numerator(middle(box))) + spread(numerator, box)) / (nearest * nearest);
}

bool is_upright(const ProjectionMatrix& matrix, const Box& grid, Index rows) {
  const auto height = double(grid[2].size());
  const double columns_moved = height * largest_step(matrix.column, matrix.depth, grid);
  const double depth_change =
      height * std::abs(matrix.depth.gradient.z) / least(matrix.depth, grid);
  return std::max(columns_moved, depth_change * double(rows)) <= upright_tolerance;
}

}  // namespace

double least(const LinearForm& form, const Box& box) {
  return form(middle(box)) - spread(form, box);
}

double most(const LinearForm& form, const Box& box) {
  return form(middle(box)) + spread(form, box);
}

std::string_view to_string(Path path) {
  constexpr std::array<std::string_view, 4> names{"upright", "tilted", "slanted", "general"};
  return names.at(std::size_t(path));
}

Path choose_path(const FdkJob& job, int window_rows) {
  if (window_rows == 0 || job.size[2] < fewest_slices) return Path::general;

  const Box grid{{{0, job.size[0]}, {0, job.size[1]}, {0, job.size[2]}}};
  const auto upright = [&](const ProjectionMatrix& matrix) {
    return is_upright(matrix, grid, job.detector.rows);
  };
  if (std::ranges::all_of(job.matrices, upright)) return Path::upright;
  // A helix's views are resampled upright, so only a helix on a tilted grid gets here.
  if (job.helix) return Path::general;

  // The remaining choice affects only speed, so the central voxel can stand for the whole grid.
  Box central;
  for (int a = 0; a < 3; ++a) central[a] = {job.size[a] / 2, job.size[a] / 2 + 1};
  const auto slants = [at = middle(central)](const ProjectionMatrix& matrix) {
    const double depth = matrix.depth(at);
    const Vec3 step =
        (matrix.row.gradient - matrix.row(at) / depth * matrix.depth.gradient) / depth;
    return std::hypot(step.x, step.y) > most_tilted_slant;
  };
  if (std::ranges::all_of(job.matrices, slants)) return Path::slanted;
  const auto pays = [&](const ProjectionMatrix& matrix) {
    return largest_step(matrix.column, matrix.depth, central) <= most_tilted_columns &&
           largest_step(matrix.row, matrix.depth, central) <= most_tilted_rows;
  };
  return std::ranges::all_of(job.matrices, pays) ? Path::tilted : Path::general;
}

double largest_row_step(std::span<const ProjectionMatrix> matrices, const Box& box) {
  double step = 0;
  for (const ProjectionMatrix& matrix : matrices) {
    step = std::max(step, largest_step(matrix.row, matrix.depth, box));
  }
  return step;
}

int run_length(double row_step, int rows, int lanes) {
  // The first voxel lies up to a whole row into the window, and the last needs a row below it.
  const double room = rows - 2 - window_margin;
  return 1 + int(std::clamp(room / row_step, 0.0, lanes - 1.0));
}

}  // namespace conebeam::cpu
