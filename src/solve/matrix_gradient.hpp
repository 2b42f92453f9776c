#pragma once

#include <vector>

#include "conebeam/grid.hpp"
#include "run/planner.hpp"

namespace conebeam {

/// The implementation of Projector::matrix_gradient().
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
