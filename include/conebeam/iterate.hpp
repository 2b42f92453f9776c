#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"

// Solvers of A x = y, with the A of projector.hpp. docs/iterative.md has their formulae.

namespace conebeam {

enum class Method {
  sirt,  ///< Slow and steady.
  sart,  ///< SIRT on ordered subsets of the views: quicker, and noisier.
  cgls,  ///< Least squares by conjugate gradients.
  tv,    ///< Least squares with a total-variation penalty, for few views or a short arc.
};

/// The first estimate.
enum class Start {
  zero,
  fdk,
  given,  ///< What the volume's array holds.
};

struct SolverOptions {
  Method method = Method::sirt;
  std::optional<Index> iterations;   ///< Default: 100 for SIRT and TV, 10 for SART, 20 for CGLS.
  std::optional<Index> subsets;      ///< SART's. Default: a quarter of the views, and 32 at most.
  std::optional<double> relaxation;  ///< SIRT's and SART's step, between 0 and 2. Default 1.
  std::optional<double> tv_weight;   ///< Has no unit, and suits any scale of values. Default 1.
  bool nonnegative = false;
  Start start = Start::zero;
  /// For a Scan: the object lies within the grid, so no voxels around it need be solved for.
  bool confine = false;
  /// Takes each iteration's number, from 1, and its residual, on the thread that started the work.
  std::function<void(Index iteration, double residual)> on_iteration;
};

struct SolverReport {
  std::vector<double> residuals;  ///< ‖y − A x‖ / ‖y‖, for each iteration.
  std::string device;
  Grid grid;  ///< The voxels that were solved for.
  Index bad_pixels = 0;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

/// Solves for exactly the grid's voxels, from [view][row][column] line integrals. Arrays on a card
/// are used in place. `options` gives the device, budgets and progress, and shapes an FDK start.
SolverReport iterate(const ArrayRef<const float>& projections, const Geometry& geometry,
                     const Grid& grid, const ArrayRef<float>& volume,
                     const SolverOptions& solver = {}, const FdkOptions& options = {});

struct Solution {
  Volume volume;
  SolverReport report;
};

/// Reads and corrects a scan as FDK does, and solves for the grid. Whatever else its rays cross
/// within the field of view is solved for too, and then dropped.
Solution iterate(const Scan& scan, const Grid& grid, const SolverOptions& solver = {},
                 const FdkOptions& options = {});

}  // namespace conebeam
