#pragma once

// RAII owners for the CUDA runtime's handles, and wrappers that turn its errors into exceptions.

#include <cuda_runtime.h>

#include <memory>
#include <type_traits>

#include "conebeam/types.hpp"
#include "support/pieces.hpp"

namespace conebeam::cuda {

/// If `status` is a failure, throws an Error that names the action.
void check(cudaError_t status, const char* action);

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};

template <class Handle, auto release>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;

template <class T>
using DeviceArray = Owner<T*, cudaFree>;

/// Makes a card the current one of this thread.
inline void select(int card) { check(cudaSetDevice(card), "selecting the card"); }

Stream make_stream();

/// Records an event at the end of a stream's work so far. A thread that waits for it sleeps, and
/// does not spin.
Event record_event(cudaStream_t stream);

/// Holds back a stream's further work until an event.
inline void wait_for(const Event& event, cudaStream_t stream) {
  check(cudaStreamWaitEvent(stream, event.get()), "ordering streams");
}

/// A stream and a second one beside it, so that each can fill the card while the other's launch is
/// ending. The second stream starts after the first's work so far, and the destructor makes the
/// first wait for the second.
class StreamPair {
 public:
  explicit StreamPair(cudaStream_t stream) : main_(stream), side_(make_stream()) {
    wait_for(record_event(main_), side_.get());
  }

  StreamPair(const StreamPair&) = delete;
  StreamPair& operator=(const StreamPair&) = delete;

  ~StreamPair() {
    cudaEventRecord(end_.get(), side_.get());
    cudaStreamWaitEvent(main_, end_.get());
  }

  cudaStream_t operator[](Index way) const { return way == 0 ? main_ : side_.get(); }

 private:
  cudaStream_t main_;
  Stream side_;
  Event end_ = record_event(side_.get());
};

template <class T>
DeviceArray<T> make_array(Index count) {
  T* memory = nullptr;
  if (count > 0) check(cudaMalloc(&memory, count * sizeof(T)), "allocating device memory");
  return DeviceArray<T>(memory);
}

/// Queues a copy in either direction.
template <class T>
void copy(const T* from, Index count, T* to, cudaStream_t stream) {
  if (count == 0) return;
  check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream), "copying");
}

template <class T>
void clear(T* memory, Index count, cudaStream_t stream) {
  check(cudaMemsetAsync(memory, 0, count * sizeof(T), stream), "clearing device memory");
}

inline void finish(cudaStream_t stream) { check(cudaStreamSynchronize(stream), "running"); }

}  // namespace conebeam::cuda
