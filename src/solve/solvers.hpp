#pragma once

// Each solver is written once, for whichever device holds its arrays.

#include <memory>

#include "conebeam/iterate.hpp"
#include "solve/system.hpp"

namespace conebeam {

/// The system of equations A x = y.
struct LinearProblem {
  Queue& arrays;  ///< The queue that holds x, y and the solver's arrays. It need not be A's.
  const System& A;
  const float* y;
  float* x;  ///< The first estimate, which each step overwrites.
  /// The columns of y that were measured. Any others continue truncated rows, and have no noise.
  Range measured{0, A.detector.columns};
};

class Solver {
 public:
  virtual ~Solver() = default;

  /// Improves x by one iteration. Returns the misfit ‖y − A x‖² that the iteration computed anyway,
  /// before or during its update.
  virtual double step() = 0;

  /// The fraction of the work that is done, for a solver that decides when to stop. It stops at 1.
  [[nodiscard]] virtual std::optional<double> progress() const { return {}; }

  /// Writes the parameters that the solver has chosen into the report.
  virtual void describe(SolverReport& /*report*/) const {}
};

Index usual_iterations(Method method);

/// The options with their fixed defaults filled in. What a solver decides from the data stays
/// empty: `photons`, TV's weight, and MBIR's `iterations`, `subsets`, `nonnegative` and `start`.
/// Throws InputError, naming an option that is wrong.
SolverOptions completed(SolverOptions options, Index views);

/// The most floats that a solver allocates. The options must come from completed().
Index solver_floats(const SolverOptions& options, const System& A);

std::unique_ptr<Solver> make_solver(const LinearProblem& problem, const SolverOptions& options);

}  // namespace conebeam
