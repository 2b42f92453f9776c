#pragma once

#include <array>
#include <chrono>
#include <mutex>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam {

/// The steps that a tile goes through. Corrections count as part of `filter`.
enum class Step { read, upload, filter, backproject, download, write };

inline constexpr std::array all_steps{Step::read,        Step::upload,   Step::filter,
                                      Step::backproject, Step::download, Step::write};

constexpr const char* name_of(Step step) {
  constexpr std::array names{"read", "upload", "filter", "backproject", "download", "write"};
  return names.at(std::size_t(step));
}

/// A thread-safe record of when each step of one device's pipeline ran.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  struct Span {
    Step step;
    Clock::time_point begin;
    Clock::time_point end;
    Index bytes;
  };

  /// Hooks that mark a thread's steps for a profiler. A device may set them.
  struct Profiler {
    void (*enter)(const char* name) = [](const char*) {};
    void (*leave)() = [] {};
  } profiler;

  void record(const Span& span) {
    const std::scoped_lock lock(mutex_);
    spans_.push_back(span);
  }

  /// Runs `work` and records how long it took.
  template <class Work>
  void time(Step step, Index bytes, const Work& work) {
    const auto begin = Clock::now();
    profiler.enter(name_of(step));
    work();
    profiler.leave();
    record({step, begin, Clock::now(), bytes});
  }

  [[nodiscard]] std::vector<Span> spans() const {
    const std::scoped_lock lock(mutex_);
    return spans_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Span> spans_;
};

}  // namespace conebeam
