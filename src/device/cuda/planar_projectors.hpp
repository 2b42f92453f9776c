#pragma once

// The planar projector pair on tensor cores: which problems it takes, and how it cuts them up.

#include <cuda_runtime.h>

#include "device/queue.hpp"

namespace conebeam::cuda::planar {

/// These functions do Queue's planar operations and return true. If the problem is better left to
/// the float kernels, they add nothing and return false. They take scratch memory from the queue,
/// and work in its stream. The queue's card must be the current one, and sm_80 or later.
bool project(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
             const float* volume, float* views);
bool project_back(Queue& queue, cudaStream_t stream, const PlanarProjection& problem,
                  const float* views, float* volume);

/// As Queue::useful_planar_bytes().
Index useful_bytes(Size3 volume, Size3 views);

}  // namespace conebeam::cuda::planar
