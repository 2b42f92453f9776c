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

class Cluster;

enum class Method {
  sirt,  ///< Slow and steady.
  sart,  ///< SIRT on ordered subsets of the views: quicker, and noisier.
  cgls,  ///< Least squares by conjugate gradients.
  tv,    ///< Least squares with a total-variation penalty, for few views or a short arc.
  mbir,  ///< Statistical weights and an edge-preserving prior, tuned from the scan's own noise.
};

/// The first estimate.
enum class Start {
  zero,
  fdk,
  given,  ///< What the volume's array holds.
};

/// MBIR decides from the data whatever is left empty. The other solvers have fixed defaults.
struct SolverOptions {
  std::optional<Method> method;  ///< See chosen_method().
  /// Exactly this many are run. Default: 100 for SIRT and TV, 10 for SART, and 20 for CGLS.
  std::optional<Index> iterations;
  /// For SART and MBIR. SART's default is a quarter of the views, and 32 at most.
  std::optional<Index> subsets;
  std::optional<double> relaxation;  ///< SIRT's and SART's step, between 0 and 2. Default 1.
  std::optional<double> tv_weight;   ///< Has no unit. Default: what the noise calls for.
  std::optional<bool> nonnegative;   ///< Default: false.
  std::optional<Start> start;        ///< Default: zero.
  /// The object lies within the grid, so no voxels around it need be solved for.
  bool confine = false;
  /// Takes each iteration's number, from 1, and its residual, on the thread that started the work.
  std::function<void(Index iteration, double residual)> on_iteration;
  /// Multiplies the weight of MBIR's prior. The default of 1 is what the data call for.
  std::optional<double> strength;
  /// A pixel's count in the open beam, for MBIR and TV. Default: measured from the noise.
  std::optional<double> photons;
  /// Its ranks share the work. All must make the same call, and each gets the whole result.
  Cluster* cluster = nullptr;
};

/// The method that the options name. Without one, it is SIRT if they give a `relaxation`, and
/// otherwise the default method.
Method chosen_method(const SolverOptions& options);

struct SolverReport {
  std::vector<double> residuals;  ///< ‖y − A x‖ / ‖y‖, for each iteration.
  std::string device;
  Grid grid;  ///< The voxels that were solved for.
  Index bad_pixels = 0;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;

  // What was given or chosen. Given as options, with the number of iterations, they repeat the run.
  Method method = Method::sirt;
  std::optional<double> weight;   ///< Of the prior, if there is one. For TV it is `tv_weight`.
  std::optional<double> photons;  ///< The open beam's effective count, which the noise implies.
  bool nonnegative = false;
  Start start = Start::zero;
  bool converged = false;  ///< The solver's own rule for stopping was met. Only MBIR has one.
};

/// Solves for the grid's voxels, from [view][row][column] line integrals. Arrays on a card are used
/// in place. `options` gives the device, budgets and progress, and shapes an FDK start. Values that
/// are not finite are mended in a copy. If the object reaches outside the grid, the arrays are
/// solved as a Scan is, unless `confine` is set.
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
