#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "run/scheduler.hpp"

namespace conebeam {

/// A thread-safe wrapper of the Scheduler, which supplies the real time and can stop a lane.
class Dispatcher {
 public:
  Dispatcher(Range layers, const std::vector<LaneSpeed>& lanes)
      : scheduler_(layers, lanes), stops_(lanes.size()) {}

  /// A stop is requested from this source when the lane should read and sum no more.
  [[nodiscard]] std::stop_source stop_source(int lane) const { return stops_[lane]; }

  /// Waits for a lane's next slab. Returns nothing when the lane will get no more.
  std::optional<Range> claim(int lane) {
    const std::stop_token stop = stops_[lane].get_token();
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      const Scheduler::Answer answer = scheduler_.claim(lane, now());
      for (const int other : answer.dismissed) stops_[other].request_stop();
      if (!answer.layers.empty()) return answer.layers;
      if (answer.finished) break;
      // The wait has a timeout, because a stalled lane sends no signal.
      completed_.wait_for(lock, std::chrono::milliseconds(5));
    }
    return std::nullopt;
  }

  void advance(int lane, double fraction) {
    const std::scoped_lock lock(mutex_);
    scheduler_.advance(lane, fraction, now());
  }

  bool complete(int lane) {
    const std::scoped_lock lock(mutex_);
    completed_.notify_all();
    return scheduler_.complete(lane, now());
  }

  [[nodiscard]] double fraction_done() const {
    const std::scoped_lock lock(mutex_);
    return scheduler_.fraction_done();
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] double now() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  Clock::time_point start_ = Clock::now();
  mutable std::mutex mutex_;
  std::condition_variable completed_;
  Scheduler scheduler_;
  std::vector<std::stop_source> stops_;
};

}  // namespace conebeam
