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

/// Likewise for √x.
__device__ inline float root(float x) {
  float result;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// As __byte_perm(), which would spend an instruction on loading its selector each time.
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

/// The same value, which the compiler must then keep in a register. It would otherwise work it out
/// again wherever it is used.
__device__ inline unsigned held(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace conebeam::cuda
