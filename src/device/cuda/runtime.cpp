#include "device/cuda/runtime.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"

namespace conebeam::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clear the error, or the next launch would be blamed for it.
  throw Error(fmt::format("CUDA failed while {}: {}", action, cudaGetErrorString(status)));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event record_event(cudaStream_t stream) {
  cudaEvent_t handle = nullptr;
  check(cudaEventCreateWithFlags(&handle, cudaEventBlockingSync), "creating an event");
  Event event(handle);
  check(cudaEventRecord(handle, stream), "recording an event");
  return event;
}

}  // namespace conebeam::cuda
