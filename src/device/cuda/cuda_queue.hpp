#pragma once

#include <memory>

#include "device/cuda/kernel_choice.hpp"
#include "device/cuda/runtime.hpp"
#include "device/queue.hpp"

namespace conebeam::cuda {

/// Memory that is handed out in stream order. Between calls it keeps enough for the projectors'
/// scratch, which would take as long to map again as a small projection does.
class Pool {
 public:
  explicit Pool(const Card& card);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Waits for the card: the driver can crash if a pool goes while its frees are still queued.
  ~Pool();

  [[nodiscard]] cudaMemPool_t get() const { return handle_.get(); }

 private:
  int card_;
  Owner<cudaMemPool_t, cudaMemPoolDestroy> handle_;
};

/// The pool must outlive the queue. It is null for a card that has no pools.
std::unique_ptr<Queue> make_queue(const Card& card, cudaMemPool_t pool, cudaStream_t stream);

/// A queue with its own stream and no pool. The card must be the current one.
std::unique_ptr<Queue> make_private_queue(const Card& card);

}  // namespace conebeam::cuda
