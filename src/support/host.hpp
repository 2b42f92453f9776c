#pragma once

#include <functional>

#include "conebeam/types.hpp"

namespace conebeam {

/// The bytes that this process can still take without swapping or passing a limit, such as a
/// container's.
Index free_host_memory();

/// The threads to use if so many are wanted, with 0 for every core. Throws InputError if negative.
int thread_count(int wanted);

/// Does some work, whose parallel loops get a new task arena of so many threads.
void with_own_arena(int threads, const std::function<void()>& work);

/// The same, but it keeps the caller's arena if that is of that size, which saves some
/// microseconds.
void with_threads(int threads, const std::function<void()>& work);

}  // namespace conebeam
