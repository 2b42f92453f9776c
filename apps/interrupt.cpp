#include "interrupt.hpp"

#include <atomic>
#include <csignal>

namespace conebeam::cli {
namespace {

std::atomic<int> deferred_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free);

void defer(int signal) { deferred_signal = signal; }

}  // namespace

void defer_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that the parent process ignores, as nohup does, stays ignored.
    if (std::signal(signal, defer) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A failed write must come back as an error, so that partial files are removed.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

bool interrupted() { return deferred_signal != 0; }

void resume_interrupt() {
  if (!interrupted()) return;
  std::signal(deferred_signal, SIG_DFL);
  std::raise(deferred_signal);
}

}  // namespace conebeam::cli
