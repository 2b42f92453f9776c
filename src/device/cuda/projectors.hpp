#pragma once

// The projector pair on a card: which kernels serve which rays, and the memory that they work in.

#include <cuda_runtime.h>

#include "device/cuda/kernel_choice.hpp"
#include "device/queue.hpp"

namespace conebeam::cuda {

/// The projector pair of a queue. It takes scratch memory from the queue, and works in the queue's
/// stream. The queue's card must be the current one.
struct Projectors {
  Queue& queue;
  const Card& card;
  cudaStream_t stream;

  void project(const Projection& part, const float* volume, float* views) const;
  void project_back(const Projection& part, const float* views, float* volume) const;

  static Index least_scratch_bytes(Size3 size, Detector detector);
};

}  // namespace conebeam::cuda
