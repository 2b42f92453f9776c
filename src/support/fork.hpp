#pragma once

// Makes the library safe to use after fork(). A forked child gets its parent's memory but none of
// its other threads. A lock that one of those threads held, as oneTBB's threads often do, is then
// never released. So once the library has been used, a fork first ends oneTBB's threads if it can,
// and both processes start new ones when they need them. If other threads are using oneTBB, the
// fork waits up to a second for them to go to sleep, and the child runs its parallel loops on one
// core.

namespace conebeam {

/// Call these two around work that a fork should wait for.
void work_begins();
void work_ends();

/// Blocks while another thread is forking. Long work calls it at points where it holds no lock.
void pause_during_fork();

}  // namespace conebeam
