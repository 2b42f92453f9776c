#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"

// Iterative solvers of A x = y, where A is the projector of projector.hpp, x is the volume and y
// holds the line integrals. docs/iterative.md has their formulae.

namespace conebeam {

class Cluster;

enum class Method {
  sirt,  ///< The simultaneous iterative reconstruction technique, which is slow but stable.
  sart,  ///< SIRT on ordered subsets of the views: quicker, and noisier.
  cgls,  ///< Least squares by conjugate gradients.
  tv,    ///< Least squares with a total-variation penalty, for few views or a short arc.
  mbir,  ///< Statistical weights and an edge-preserving prior, tuned from the scan's own noise.
};

/// The first estimate.
enum class Start {
  zero,
  fdk,
  given,  ///< The values that the output array holds when the solver starts.
};

/// MBIR chooses each option that is left empty from the data. The other solvers have fixed
/// defaults.
struct SolverOptions {
  std::optional<Method> method;  ///< See chosen_method().
  /// The exact number of iterations. Default: 100 for SIRT and TV, 10 for SART, and 20 for CGLS.
  std::optional<Index> iterations;
  /// The number of ordered subsets of the views, for SART and MBIR. SART's default is a quarter of
  /// the number of views, and 32 at most.
  std::optional<Index> subsets;
  std::optional<double> relaxation;  ///< SIRT's and SART's step, between 0 and 2. Default 1.
  /// The weight of the total-variation penalty, which has no unit. Default: chosen from the noise.
  std::optional<double> tv_weight;
  std::optional<bool> nonnegative;  ///< Default: false.
  std::optional<Start> start;       ///< Default: zero.
  /// States that the object lies within the grid, so that no voxels around it need be solved for.
  bool confine = false;
  /// Called after each iteration with its number, from 1, and its residual, on the thread that
  /// started the work.
  std::function<void(Index iteration, double residual)> on_iteration;
  /// Multiplies the weight of MBIR's prior. The default of 1 is what the data call for.
  std::optional<double> strength;
  /// A pixel's count in the open beam, for MBIR and TV. Default: measured from the noise.
  std::optional<double> photons;
  /// The ranks that share the work. All must make the same call, and each gets the whole result.
  Cluster* cluster = nullptr;
};

/// Returns the method that the options name. If they name none, it is SIRT when they give a
/// `relaxation`, and otherwise MBIR.
Method chosen_method(const SolverOptions& options);

struct SolverReport {
  std::vector<double> residuals;  ///< ‖y − A x‖ / ‖y‖, for each iteration.
  std::string device;
  Grid grid;  ///< The voxels that were solved for.
  Index bad_pixels = 0;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;

  // The settings that were given or chosen. To repeat the run, pass them as options, together with
  // the number of iterations.
  Method method = Method::sirt;
  /// The weight of the prior, if there is one. For TV it is `tv_weight`.
  std::optional<double> weight;
  std::optional<double> photons;  ///< The open beam's effective count, which the noise implies.
  bool nonnegative = false;
  Start start = Start::zero;
  /// Whether the solver met its own stopping rule. Only MBIR has such a rule.
  bool converged = false;
};

/// Solves for the grid's voxels, from a [view][row][column] array of line integrals. Arrays on a
/// GPU are used in place. `options` gives the device, the memory budgets, the progress callback and
/// the settings of an FDK start. Values that are not finite are repaired in a copy. If the object
/// reaches outside the grid, the voxels around the grid are solved for too, as for a Scan, unless
/// `confine` is set.
SolverReport iterate(const ArrayRef<const float>& projections, const Geometry& geometry,
                     const Grid& grid, const ArrayRef<float>& volume,
                     const SolverOptions& solver = {}, const FdkOptions& options = {});

struct Solution {
  Volume volume;
  SolverReport report;
};

/// Reads and corrects a scan as FDK does, and solves for the grid's voxels. The other voxels that
/// the rays cross within the field of view are solved for too, and are then dropped.
Solution iterate(const Scan& scan, const Grid& grid, const SolverOptions& solver = {},
                 const FdkOptions& options = {});

}  // namespace conebeam
