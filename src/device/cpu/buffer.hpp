#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "conebeam/types.hpp"

namespace conebeam::cpu {

using Buffer = std::unique_ptr<float[], decltype(&std::free)>;

inline constexpr Index page_bytes = 4096;

/// Allocates uninitialised floats, in huge pages where the system has them. Kernels stride through
/// so much memory that small pages would outnumber the TLB's entries. The overhead is under a page.
inline Buffer allocate_floats(Index count) {
  const Index bytes = (count * Index{sizeof(float)} + page_bytes - 1) / page_bytes * page_bytes;
  Buffer buffer(static_cast<float*>(std::aligned_alloc(page_bytes, bytes)), &std::free);
  if (!buffer) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(buffer.get(), bytes, MADV_HUGEPAGE);
#endif
  return buffer;
}

}  // namespace conebeam::cpu
