#include "support/fork.hpp"

#include <pthread.h>
#include <tbb/global_control.h>
#include <tbb/version.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace conebeam {
namespace {

std::atomic<int> works_under_way = 0;
std::atomic<int> forks_under_way = 0;
std::atomic<bool> tbb_stopped = false;  ///< Whether oneTBB had no threads at the last fork.
/// Whether oneTBB relies on threads that exist only in an ancestor process.
bool tbb_lacks_threads = false;

bool stop_tbb() {
#if TBB_INTERFACE_VERSION >= 12060
  if (tbb_lacks_threads) return false;
  tbb::task_scheduler_handle scheduler{tbb::attach{}};
  return tbb::finalize(scheduler, std::nothrow);
#else
  return false;
#endif
}

/// Whether every thread but the caller's is asleep.
bool other_threads_sleep() {
  int awake = 0;
  std::error_code ignored;
  for (std::filesystem::directory_iterator task("/proc/self/task", ignored), end; task != end;
       task.increment(ignored)) {
    std::string line;  // The line starts "id (name) state".
    std::getline(std::ifstream(task->path() / "stat"), line);
    const std::size_t name_end = line.rfind(") ");
    if (name_end != line.npos && line[name_end + 2] != 'S') ++awake;
  }
  return awake <= 1;
}

void before_fork() {
  using namespace std::chrono_literals;
  ++forks_under_way;
  tbb_stopped = stop_tbb();
  if (tbb_stopped) return;
  // Two quiet checks in a row are required, since a thread may wake another that has already been
  // checked.
  const auto deadline = std::chrono::steady_clock::now() + (works_under_way > 0 ? 1000ms : 20ms);
  for (int quiet_looks = 0; quiet_looks < 2 && std::chrono::steady_clock::now() < deadline;) {
    quiet_looks = other_threads_sleep() ? quiet_looks + 1 : 0;
    if (quiet_looks == 0) std::this_thread::sleep_for(1ms);
  }
}

void after_fork_in_parent() {
  --forks_under_way;
  forks_under_way.notify_all();
}

void after_fork_in_child() {
  forks_under_way = works_under_way = 0;
  tbb_lacks_threads = !tbb_stopped;
}

}  // namespace

void work_begins() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); });
  ++works_under_way;
}

void work_ends() { --works_under_way; }

void pause_during_fork() {
  while (const int forks = forks_under_way) forks_under_way.wait(forks);
}

}  // namespace conebeam
