#pragma once

// Asynchronous copies into shared memory, and the barriers that signal their completion. Each
// barrier is used for a single phase.

#include <cuda.h>

#include <cstdint>

#include "device/cuda/arithmetic.cuh"

// A bulk copy names the address space that it fills. If that is the cluster's, sm_120 calls a slow
// driver routine in case the memory is another block's. From CUDA 12.8 a copy can name the block's
// own space instead, which leaves the machine code for sm_90 unchanged.
#if CUDA_VERSION >= 12080
#define CONEBEAM_BULK_SPACE "shared::cta"
#else
#define CONEBEAM_BULK_SPACE "shared::cluster"
#endif

namespace conebeam::cuda {

/// Whether a card of this compute capability (90 for sm_90) runs this build's bulk copies in
/// hardware.
constexpr bool has_quick_bulk_copies(int sm) {
  return sm >= 90 && (CUDA_VERSION >= 12080 || sm < 110);
}

#if __CUDA_ARCH__ >= 800

__device__ inline void init_barrier(std::uint64_t& barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals)
               : "memory");
}

__device__ inline void arrive(std::uint64_t& barrier) {
  asm volatile(
      "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(shared_address(&barrier))
      : "memory");
}

/// Waits until all threads have arrived at the barrier, and all the expected bytes have been
/// copied.
__device__ inline void await(std::uint64_t& barrier) {
  asm volatile(
      "{ .reg .pred done; again:\n"
#if __CUDA_ARCH__ >= 900
      "mbarrier.try_wait.parity.shared.b64 done, [%0], 0;\n"
#else
      "mbarrier.test_wait.parity.shared.b64 done, [%0], 0;\n"
#endif
      "@!done bra.uni again; }" ::"r"(shared_address(&barrier))
      : "memory");
}

/// Starts copying 16 bytes or, if they are not `inside` the source, writing zeros.
__device__ inline void copy_piece(unsigned to, const void* from, bool inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(inside ? 16 : 0)
               : "memory");
}

/// Makes this thread arrive at the barrier once its copy_piece() calls have completed.
__device__ inline void arrive_after_copies(std::uint64_t& barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&barrier))
               : "memory");
}

// The rest need the tensor copy engine (the Tensor Memory Accelerator) of sm_90 and later.

/// Makes new barriers visible to the engine.
__device__ inline void publish_barriers() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void expect_bytes(std::uint64_t& barrier, int bytes) {
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}

/// Starts copying a run of bytes. Its addresses and length must be multiples of 16.
__device__ inline void copy_run(unsigned to, const void* from, int bytes, std::uint64_t& barrier) {
  asm volatile("cp.async.bulk." CONEBEAM_BULK_SPACE
               ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(shared_address(&barrier))
               : "memory");
}

/// Starts copying the box of a tensor that has a given corner.
__device__ inline void copy_box(unsigned to, const CUtensorMap& tensor, int3 corner,
                                std::uint64_t& barrier) {
  asm volatile("cp.async.bulk.tensor.3d." CONEBEAM_BULK_SPACE
               ".global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
               "l"(&tensor), "r"(corner.x), "r"(corner.y), "r"(corner.z),
               "r"(shared_address(&barrier))
               : "memory");
}

#endif

}  // namespace conebeam::cuda
