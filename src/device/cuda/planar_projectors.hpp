#pragma once

// The planar projector pair on tensor cores: which problems it takes, and how it cuts them up.

#include <cuda_runtime.h>

#include "device/queue.hpp"

namespace conebeam::cuda::planar {

/// These do a Queue's planar operations and return true, or add nothing and return false if the
/// problem is better left to floats. They take their scratch memory from the queue, and work in its
/// stream. Its card must be the current one, and be sm_80 or later.
bool project(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
             const float* volume, float* views);
bool project_back(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
                  const float* views, float* volume);

/// As Queue::useful_planar_bytes().
Index useful_bytes(Size3 volume, Size3 views);

}  // namespace conebeam::cuda::planar
