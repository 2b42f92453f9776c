#pragma once

#include <memory>

#include "run/cluster/transport.hpp"

namespace conebeam::cluster {

/// Connects to the other ranks, if mpirun or srun started this process as one of several, and
/// otherwise returns null. Throws InputError if the processes cannot reach one another.
std::unique_ptr<Transport> join_launched_job();

}  // namespace conebeam::cluster
