#pragma once

namespace conebeam::cuda {

/// 1 / x to within a unit in the last place, in one instruction.
__device__ inline float reciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ inline unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}

/// An approximate √x, in one instruction.
__device__ inline float fast_sqrt(float x) {
  float result;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// Like __byte_perm(), but with the selector as an immediate, which saves the instruction that
/// loads it.
template <int selector>
__device__ unsigned pick_bytes(unsigned low, unsigned high) {
  unsigned bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "n"(selector));
  return bytes;
}

/// Starts bringing an address into the L2 cache.
__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Returns the value unchanged, but forces the compiler to keep it in a register. The compiler
/// would otherwise recompute it wherever it is used.
__device__ inline unsigned keep_in_register(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace conebeam::cuda
