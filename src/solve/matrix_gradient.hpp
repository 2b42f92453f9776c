#pragma once

#include <vector>

#include "conebeam/grid.hpp"
#include "run/planner.hpp"

namespace conebeam {

/// What Projector::matrix_gradient() works with.
struct MatrixGradient {
  const Geometry& geometry;
  const Grid& grid;
  const Queues& queues;
  Budgets budgets;
  Progress progress;

  std::vector<ProjectionMatrix> operator()(const ArrayRef<const float>& volume,
                                           const ArrayRef<const float>& weights, Index batch) const;
};

}  // namespace conebeam
