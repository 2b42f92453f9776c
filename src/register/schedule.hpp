#pragma once

// The levels of a registration. Every length is a fraction of the fixed volume's size, so that the
// same defaults serve a chest and a grain of sand.

#include <span>

#include "register/models.hpp"

namespace conebeam {

struct LevelSettings {
  Model model;
  double blur;     ///< The Gaussian's σ, as a fraction of the longest side.
  double samples;  ///< The number of points that the metric should include.
  int bins;
  Index iterations;
};

/// The number of final levels that run when a B-spline is given as the start.
inline constexpr std::size_t refining_levels = 3;

/// The levels for a model, from coarse to fine. Each level of the B-spline halves the spacing of
/// its lattice.
std::span<const LevelSettings> levels_up_to(Model model);

double longest_side(const Grid& grid);

/// The grid of a level's points. If only the fraction `overlap` of them will be included, the grid
/// is denser to compensate.
Grid samples_for(const LevelSettings& settings, const Grid& fixed, double overlap);

/// The last level's lattice. Throws InputError if the options of the B-spline are out of range.
Grid finest_lattice(const Grid& fixed, const RegistrationOptions& options);
Grid coarsest_lattice(const Grid& finest);

/// The penalties' default weights for a volume whose longest side is `side`, multiplied by
/// `factor`. `fineness` is the last level's spacing divided by this level's.
Penalties default_penalties(Similarity similarity, double side, double factor, double fineness);

/// The most memory that any level, or the finished transform, needs beside the volumes.
MemoryUse level_memory(const Queue& queue, const Grid& fixed, const Grid& finest, Model model);

}  // namespace conebeam
