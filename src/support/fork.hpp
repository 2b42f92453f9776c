#pragma once

// A forked child gets its parent's memory but none of its other threads, so a lock that one of them
// held, as oneTBB's threads often do, is never released. Once the library has been used, a fork
// therefore ends oneTBB's threads if it can, and both processes start new ones when they need them.
// If other threads are using oneTBB, the fork waits up to a second for them to come to rest, and
// the child does its parallel loops on one core.

namespace conebeam {

/// These enclose work that a fork should wait for.
void work_begins();
void work_ends();

/// Blocks while another thread is forking. Long work calls it where it holds no lock.
void rest_during_fork();

}  // namespace conebeam
