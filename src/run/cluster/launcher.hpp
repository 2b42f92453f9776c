#pragma once

#include <memory>

#include "run/cluster/transport.hpp"

namespace conebeam::cluster {

/// Null unless mpirun or srun started this process as one of several. Throws InputError if they
/// did, but the processes cannot reach one another.
std::unique_ptr<Transport> join_launched_job();

}  // namespace conebeam::cluster
