#pragma once

#include "conebeam/cancel.hpp"

namespace conebeam {

/// Throws Cancelled if a CancelScope of this thread asks for that. A call usually costs only a
/// reading of the clock. It works within a parallel loop too, because the thread that starts a loop
/// takes part in it.
void check_cancelled();

}  // namespace conebeam
