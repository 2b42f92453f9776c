#pragma once

// Some corrections need whole views, or all views, while a slab sees a band of rows. So a pass over
// a sample of the views first reduces the scan to tables. It takes the same views in the same order
// whatever the budget, the threads or the slices, so that the volume depends on none of them.

#include <vector>

#include "fbp/problem.hpp"

namespace conebeam {

struct Survey {
  FdkJob job;  ///< The problem's, with each view's scatter.
  Range rows;  ///< Those that were read.
  /// [row][column]: what to take off each line integral, and NaN where a pixel is stuck. Empty if
  /// neither was asked for.
  std::vector<float> errors;
  Index bytes_read = 0;

  /// Folds `errors` into the tables for some of the rows.
  void amend(BandExposure& exposure, Range band) const;
};

/// The memory that a survey cannot do without. 0 if the problem needs none.
Index survey_bytes(const FdkProblem& problem);

/// Reads as many views at once as fit in `spare_bytes` more. Throws Cancelled if `progress` asks.
Survey survey(const FdkProblem& problem, Index spare_bytes, const Progress& progress);

}  // namespace conebeam
