#pragma once

// The survey that computes a problem's ConeTerms from a sample of the views.

#include "fbp/problem.hpp"

namespace conebeam {

/// Gives a problem cone terms of zero, if the options ask for the cone correction. Throws
/// InputError, naming the cause, if the correction does not apply to the scan.
FdkProblem with_cone_terms(FdkProblem problem, const Grid& grid, const FdkOptions& options);

/// The views that the survey reads, spread evenly along the orbit.
std::vector<int> cone_survey_views(const Orbit& orbit);

/// The detector rows that the survey reads.
Range cone_survey_rows(const FdkProblem& problem);

/// The bytes that the survey holds on the host, besides those that it declares for each row.
Index cone_survey_bytes(const FdkProblem& problem);

/// Makes the cone survey the only survey of `chain`, which is the problem's chain or a copy. The
/// survey adds its result to `terms`. The terms and the problem must outlive the run.
void set_cone_survey(StageChain& chain, const FdkProblem& problem, ConeTerms* terms);

}  // namespace conebeam
