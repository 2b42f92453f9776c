#pragma once

#include <memory>

#include "device/cuda/kernel_choice.hpp"
#include "device/cuda/runtime.hpp"
#include "device/queue.hpp"

namespace conebeam::cuda {

/// A stream-ordered memory pool. Between calls it keeps enough memory for the projectors' scratch,
/// because mapping that again would take as long as a small projection.
class Pool {
 public:
  explicit Pool(const Card& card);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Waits for the card, because the driver can crash if a pool is destroyed while frees are still
  /// queued.
  ~Pool();

  [[nodiscard]] cudaMemPool_t get() const { return handle_.get(); }

 private:
  int card_;
  Owner<cudaMemPool_t, cudaMemPoolDestroy> handle_;
};

/// The pool must outlive the queue. `pool` is null for a card that does not support pools.
std::unique_ptr<Queue> make_queue(const Card& card, cudaMemPool_t pool, cudaStream_t stream);

/// A queue with its own stream and no pool. The card must be the current one.
std::unique_ptr<Queue> make_private_queue(const Card& card);

}  // namespace conebeam::cuda
