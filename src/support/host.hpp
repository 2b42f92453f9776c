#pragma once

#include <functional>

#include "conebeam/types.hpp"

namespace conebeam {

/// The bytes that this process can still take without swapping or passing a limit, such as a
/// container's.
Index free_host_memory();

/// The number of threads to use: `wanted`, up to the number of cores, or every core if it is 0.
/// Throws InputError if `wanted` is negative.
int thread_count(int wanted);

/// Runs `work` in a new oneTBB task arena of `threads` threads.
void with_own_arena(int threads, const std::function<void()>& work);

/// The same, but reuses the caller's arena if that has the right size, which saves some
/// microseconds.
void with_threads(int threads, const std::function<void()>& work);

}  // namespace conebeam
