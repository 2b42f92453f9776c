#pragma once

// Each solver is written once, for whichever device holds its arrays.

#include <memory>

#include "conebeam/iterate.hpp"
#include "solve/system.hpp"

namespace conebeam {

/// A x = y.
struct LinearProblem {
  Queue& arrays;  ///< It holds x and y and all that a solver adds. It need not be A's.
  const System& A;
  const float* y;
  float* x;  ///< The first estimate, and then each that follows.
  /// The columns of y that were measured. Any others continue truncated rows, and have no noise.
  Range measured{0, A.detector.columns};
};

class Solver {
 public:
  virtual ~Solver() = default;

  /// Improves x. Returns the ‖y − A x‖² that it met with on the way, which costs it nothing.
  virtual double step() = 0;

  /// How much of its work is done, if it decides that itself. At 1 it wants no more steps.
  [[nodiscard]] virtual std::optional<double> progress() const { return {}; }

  /// Fills in what it has chosen.
  virtual void describe(SolverReport& /*report*/) const {}
};

Index usual_iterations(Method method);

/// The options with their fixed defaults filled in. What a solver decides from the data stays
/// empty: `photons`, TV's weight, and MBIR's `iterations`, `subsets`, `nonnegative` and `start`.
/// Throws InputError, naming an option that is wrong.
SolverOptions completed(SolverOptions options, Index views);

/// The most that a solver allocates, for completed options.
Index solver_floats(const SolverOptions& options, const System& A);

std::unique_ptr<Solver> make_solver(const LinearProblem& problem, const SolverOptions& options);

}  // namespace conebeam
