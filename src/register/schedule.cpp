#include "register/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "register/lbfgs.hpp"
#include "register/local_correlation.hpp"
#include "register/warp.hpp"

namespace conebeam {
namespace {

constexpr std::array<LevelSettings, 8> schedule{{{Model::rigid, 1.0 / 40, 1e4, 32, 50},
                                                 {Model::rigid, 1.0 / 120, 3e4, 32, 30},
                                                 {Model::affine, 1.0 / 120, 3e4, 32, 50},
                                                 {Model::bspline, 1.0 / 60, 2e4, 32, 25},
                                                 {Model::bspline, 1.0 / 120, 5e4, 48, 30},
                                                 {Model::bspline, 1.0 / 180, 15e4, 64, 30},
                                                 {Model::bspline, 1.0 / 280, 4e5, 64, 30},
                                                 {Model::bspline, 1.0 / 480, 8e5, 64, 25}}};

/// The number of cells of the finest lattice along each side of a cell of the coarsest.
constexpr Index refinement =
    Index{1} << (std::ranges::count(schedule, Model::bspline, &LevelSettings::model) - 1);

constexpr double most_density = 4;  ///< The most that a level's points are multiplied by.
constexpr double most_samples = 12e5;
constexpr double default_cells = 48;  ///< The default number of cells along the longest side.
constexpr double least_cell_voxels = 3;

Vec3 sides_of(const Grid& grid) {
  return {double(grid.size[0]) * grid.voxel.x, double(grid.size[1]) * grid.voxel.y,
          double(grid.size[2]) * grid.voxel.z};
}

/// A grid of about `count` points, which are no closer together than the voxels. They lie between
/// the voxels, because mutual information has false extrema wherever two grids coincide.
Grid samples_over(const Grid& grid, double count) {
  const Vec3 sides = sides_of(grid);
  double spacing = std::cbrt(sides.x * sides.y * sides.z / count);
  Grid samples = grid;
  // A thin volume has too few layers for that spacing, so the points move closer within the layers.
  for (int attempt = 0; attempt < 8; ++attempt) {
    for (int a = 0; a < 3; ++a) {
      samples.size[a] = std::clamp<Index>(std::llround(sides[a] / spacing), 1,
                                          std::max<Index>(grid.size[a] - 1, 1));
    }
    spacing *= std::cbrt(double(samples.voxels()) / count);
  }
  samples.voxel = {sides.x / double(samples.size[0]), sides.y / double(samples.size[1]),
                   sides.z / double(samples.size[2])};
  return samples;
}

}  // namespace

std::span<const LevelSettings> levels_up_to(Model model) {
  return {schedule.begin(), std::ranges::upper_bound(schedule, model, {}, &LevelSettings::model)};
}

double longest_side(const Grid& grid) {
  const Vec3 sides = sides_of(grid);
  return std::max({sides.x, sides.y, sides.z});
}

Grid samples_for(const LevelSettings& settings, const Grid& fixed, double overlap) {
  const double count = settings.samples / std::clamp(overlap, 1 / most_density, 1.0);
  return samples_over(fixed, std::min(count, most_samples));
}

Grid finest_lattice(const Grid& fixed, const RegistrationOptions& options) {
  if (options.model != Model::bspline && (options.spacing || options.bending != 1)) {
    throw InputError("--spacing and --bending need --model bspline");
  }
  const double side = longest_side(fixed);
  const double voxel = std::cbrt(fixed.voxel.x * fixed.voxel.y * fixed.voxel.z);
  const double spacing =
      options.spacing.value_or(std::clamp(least_cell_voxels * voxel, side / default_cells, side));
  if (!(spacing >= side / 256 && spacing <= side)) {
    throw InputError(
        fmt::format("--spacing must be from {:.3g} to {:.3g} mm for this volume, not {}",
                    side / 256, side, spacing));
  }
  if (!(options.bending >= 0 && options.bending <= 1e6))
    throw InputError("--bending must be from 0 to 1e6");
  Size3 cells{};
  for (int a = 0; a < 3; ++a) {
    const double coarse_cells = std::ceil(sides_of(fixed)[a] / (spacing * refinement) - 1e-6);
    cells[a] = refinement * std::max<Index>(Index(coarse_cells), 1);
  }
  return lattice_over(fixed, cells, spacing);
}

Grid coarsest_lattice(const Grid& finest) {
  const auto cells = [&](int a) { return (finest.size[a] - 3) / refinement; };
  return lattice_over(finest, {cells(0), cells(1), cells(2)}, finest.voxel.x * refinement);
}

// A lung changes its volume as a whole, which a coarse lattice can follow. A fine one could also
// swell a small mark until it matched a blurred picture of itself. So the weight on each level's
// change of volume grows as the lattice gets finer. Mutual information needs more of it, because it
// rewards every voxel that takes a rare value.
Penalties default_penalties(Similarity similarity, double side, double factor, double fineness) {
  const Penalties usual = similarity == Similarity::local_correlation
                              ? Penalties{.bending = 5e-5, .variation = 0.04, .volume = 30}
                              : Penalties{.bending = 3e-4, .variation = 0.04, .volume = 100};
  return {factor * usual.bending * side * side, factor * usual.variation,
          factor * usual.volume * std::pow(fineness, 2)};
}

MemoryUse level_memory(const Queue& queue, const Grid& fixed, const Grid& finest, Model model) {
  const Index points = model == Model::bspline ? finest.voxels() : 0;
  const Index stored = model == Model::bspline ? 3 * Grid{faded_size(finest.size)}.voxels() : 0;
  Index floats = slab_slices(fixed) * fixed.slice_voxels() + 3 * points + stored;
  for (const LevelSettings& settings : levels_up_to(model)) {
    // A level has a metric and a field. A linear one measures its result with a second pair, and
    // the test of the contrasts takes a second field.
    const Grid samples = samples_for(settings, fixed, 0);
    const Index metric = (LocalCorrelation::floats_per_point + 3) * samples.voxels();
    const Index spline = (3 * (1 + lbfgs_vectors) + SplineCost::floats_per_point) * points +
                         KroneckerProduct::floats(finest.size, samples.size) +
                         KroneckerProduct::floats(samples.size, finest.size);
    floats = std::max(
        floats,
        metric + (settings.model == Model::bspline ? spline + 3 * samples.voxels() : metric));
  }
  return queue.use_of(floats * Index{sizeof(float)}) +
         MemoryUse{.host = (3 * points + stored) * Index{sizeof(float)}};
}

}  // namespace conebeam
