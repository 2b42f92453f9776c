#pragma once

#include "device/queue.hpp"

namespace conebeam::cuda {

/// Host memory that the current card copies from and to at full speed.
HostBuffer allocate_pinned(Index bytes);

}  // namespace conebeam::cuda
