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
  // The earlier setting cannot be read. This is the one that glibc itself works up to.
  if (--prompt_releases == 0) release_blocks_from(32 << 20);
}

}  // namespace conebeam
