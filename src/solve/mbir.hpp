#pragma once

#include "solve/solvers.hpp"

namespace conebeam {

/// The MBIR solver, and the most floats that it allocates. The options must come from completed().
std::unique_ptr<Solver> make_mbir(const LinearProblem& problem, const SolverOptions& options);
Index mbir_floats(const SolverOptions& options, const System& A);

}  // namespace conebeam
