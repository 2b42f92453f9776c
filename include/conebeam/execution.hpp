#pragma once

#include <functional>

// Choices about how any job runs, whatever it computes.

namespace conebeam {

enum class Precision {
  fast,   ///< May use half floats and hardware interpolation.
  exact,  ///< float32 throughout.
};

/// A callback that receives the fraction done, and returns false to cancel. It is called about ten
/// times a second, on the thread that started the work.
using Progress = std::function<bool(double fraction)>;

}  // namespace conebeam
