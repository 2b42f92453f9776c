#pragma once

#include <functional>

#include "device/space.hpp"

namespace conebeam {

/// The number of past steps that minimise() remembers.
inline constexpr Index lbfgs_history = 6;

/// The number of vectors that minimise() holds: four to work with, and two for each past step and
/// for the next one.
inline constexpr Index lbfgs_vectors = 4 + 2 * (lbfgs_history + 1);

/// Gives the cost at x, and writes its gradient.
using Cost = std::function<double(const float* x, float* gradient)>;

struct LbfgsOptions {
  Index iterations = 0;
  double first_move = 0;  ///< The root mean square of the first trial step.
  double tolerance = 0;   ///< The search stops once five steps together gain less than this.
};

/// Minimises a cost by limited-memory BFGS, with all vectors in the memory of the space's device.
/// Returns how many times it evaluated the cost.
Index minimise(const Space& space, float* x, const Cost& cost, const LbfgsOptions& options);

}  // namespace conebeam
