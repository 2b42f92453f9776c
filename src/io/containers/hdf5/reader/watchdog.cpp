#include "io/containers/hdf5/reader/watchdog.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <string_view>

namespace conebeam::scanners::hdf5 {
namespace {

constexpr int ticks_per_second = 4;
constexpr int most_ticks = 20 * ticks_per_second;

std::atomic<int> ticks = 0;  ///< The count starts below zero by the ticks that are allowed.
std::atomic<std::uint64_t> reads_at_last_tick = 0;

/// The number after `key` in a small file, or 0. A signal handler may call it.
std::uint64_t number_after(std::string_view key, const char* path) {
  std::array<char, 256> buffer{};
  const int file = open(path, O_RDONLY);
  const ssize_t length = read(file, buffer.data(), buffer.size());
  close(file);
  const std::string_view text(buffer.data(), std::max<ssize_t>(length, 0));
  std::uint64_t number = 0;
  if (const std::size_t at = text.find(key); at != text.npos) {
    std::from_chars(text.data() + at + key.size(), text.data() + text.size(), number);
  }
  return number;
}

void on_tick(int /*signal*/) {
  const std::uint64_t reads = number_after("syscr: ", "/proc/self/io");
  // One read was of /proc/self/io.
  const bool has_read = reads > reads_at_last_tick.exchange(reads) + 1;
  const int count = ++ticks;
  if ((count > 1 && !has_read) || count > most_ticks) _exit(1);
}

/// Installs the timer's signal handler, and returns the memory limit that the process started with.
rlimit start_watching() {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGVTALRM, on_tick);
  rlimit memory{};
  getrlimit(RLIMIT_AS, &memory);
  return memory;
}

}  // namespace

void limit_work(double seconds, double bytes) {
  static const rlimit given = start_watching();
  constexpr timeval tick{0, 1'000'000 / ticks_per_second};
  const itimerval timer{tick, tick};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
  ticks = -int(std::min(seconds, 1e6) * ticks_per_second);

  const double size = double(number_after("", "/proc/self/statm")) * double(getpagesize());
  if (size == 0) return;
  const auto wanted = rlim_t(std::min(size + bytes + 0x1p28, 0x1p62));
  const rlimit memory{std::min(wanted, given.rlim_cur), given.rlim_max};
  setrlimit(RLIMIT_AS, &memory);
}

}  // namespace conebeam::scanners::hdf5
