#pragma once

#include "solve/solvers.hpp"

namespace conebeam {

/// The statistical solver, and the most that it allocates. The options must have been completed.
std::unique_ptr<Solver> make_mbir(const LinearProblem& problem, const SolverOptions& options);
Index mbir_floats(const SolverOptions& options, const System& A);

}  // namespace conebeam
