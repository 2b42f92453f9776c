#pragma once

#include <algorithm>
#include <deque>
#include <stop_token>
#include <utility>

#include "device/opencl/runtime.hpp"

namespace conebeam::opencl {

/// Cuts one kernel's work into launches that are too short to freeze a display or delay a
/// cancellation. Devices differ a thousandfold in speed, and OpenCL does not report speed, so the
/// pacer measures it.
class Pacer {
 public:
  Pacer(Index compute_units, std::stop_token stop)
      : least_groups_(4 * compute_units), stop_(std::move(stop)) {}

  /// Runs `groups` work-groups through calls of launch(Range), which returns an Event, and blocks
  /// until they are complete. No launch has more than `most` groups. `cost` is proportional to the
  /// time that one group takes.
  template <class Launch>
  TimeSpan run(Index groups, Index most, Index cost, const Launch& launch) {
    std::deque<std::pair<Event, Index>> queued;
    Index done = 0;
    TimeSpan whole;
    const auto retire = [&] {
      const auto& [event, count] = queued.front();
      const TimeSpan period = wait_for(event);
      whole = {done == 0 ? period.begin : whole.begin, period.end};
      done += count;
      work_ += double(count * cost);
      nanoseconds_ += double(period.end - period.begin);
      queued.pop_front();
    };
    for (Index next = 0; next < groups && !stop_.stop_requested();) {
      const Index share =
          std::max(least_groups_, Index(launch_nanoseconds * work_ / nanoseconds_) / cost);
      const Range range{next, std::min(next + std::min(share, most), groups)};
      queued.emplace_back(launch(range), range.size());
      next = range.end;
      // One launch's worth of work stays queued, so that the device never waits for the host.
      while (queued.size() > 1 && next - done > share) retire();
    }
    while (!queued.empty()) retire();
    return whole;
  }

 private:
  static constexpr double launch_nanoseconds = 25e6;

  Index least_groups_;
  std::stop_token stop_;
  double work_ = 0;
  /// This starts above 0, because a coarse clock may see no time pass in the first launches.
  double nanoseconds_ = 1e4;
};

}  // namespace conebeam::opencl
