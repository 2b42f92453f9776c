#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/device_group.hpp"

namespace conebeam {

/// Returns the indices of the queues that are worth using beside the fastest. Adds a note for each
/// queue that is left out.
std::vector<std::size_t> fast_enough(const Queues& queues,
                                     const std::function<double(const Queue&)>& speed_of,
                                     std::vector<std::string>& notes);

}  // namespace conebeam
