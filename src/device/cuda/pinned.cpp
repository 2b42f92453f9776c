#include "device/cuda/pinned.hpp"

#include <sys/mman.h>
#include <tbb/parallel_for.h>

#include <cstdlib>
#include <cstring>

#include "device/cuda/runtime.hpp"

namespace conebeam::cuda {

// Touching ordinary memory from all threads and then pinning it is ten times as fast as asking the
// driver for pinned memory.
HostBuffer allocate_pinned(Index bytes) {
  constexpr Index huge_page = Index{2} << 20;
  const Index alignment = bytes >= 4 * huge_page ? huge_page : 4096;
  const Index size = round_up(bytes, alignment);
  std::unique_ptr<std::byte, decltype(&std::free)> memory(
      static_cast<std::byte*>(std::aligned_alloc(alignment, size)), &std::free);
  if (!memory) throw std::bad_alloc();
  madvise(memory.get(), size, MADV_HUGEPAGE);
  tbb::parallel_for(Index{0}, size, alignment,
                    [&](Index start) { std::memset(memory.get() + start, 0, alignment); });
  check(cudaHostRegister(memory.get(), size, cudaHostRegisterDefault), "pinning host memory");
  return {memory.release(), [](std::byte* pinned) {
            cudaHostUnregister(pinned);
            std::free(pinned);
          }};
}

}  // namespace conebeam::cuda
