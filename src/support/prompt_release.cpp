#include "support/prompt_release.hpp"

#include <malloc.h>

#include <atomic>

namespace conebeam {
namespace {

std::atomic<int> prompt_releases = 0;

void release_blocks_from([[maybe_unused]] int bytes) {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, bytes);
  mallopt(M_TRIM_THRESHOLD, 2 * bytes);
#endif
}

}  // namespace

PromptRelease::PromptRelease() {
  ++prompt_releases;
  release_blocks_from(1 << 20);
}

PromptRelease::~PromptRelease() {
  // The earlier threshold cannot be read back, so it is set to the largest value that glibc's own
  // adaptive threshold reaches.
  if (--prompt_releases == 0) release_blocks_from(32 << 20);
}

}  // namespace conebeam
