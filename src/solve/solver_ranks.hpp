#pragma once

#include <functional>

#include "solve/solvers.hpp"

namespace conebeam {

/// Calls `solve` with the queue that it must use for the problem's arrays. Under MPI, all ranks
/// start from one estimate and branch on the root's sums, so that their copies of the arrays stay
/// equal within rounding. Throws InputError if this rank's problem differs from the root's.
void in_lockstep(const LinearProblem& problem, Start start,
                 const std::function<void(Queue& arrays)>& solve);

}  // namespace conebeam
