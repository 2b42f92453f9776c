#pragma once

#include <nvtx3/nvToolsExt.h>

#include "device/cuda/runtime.hpp"
#include "device/timeline.hpp"

namespace conebeam::cuda {

/// Times work with CUDA events, and records the times on the host's clock.
class EventTimer {
 public:
  struct Interval {
    Step step;
    Index bytes;
    Event begin;
    Event end;
  };

  EventTimer(Timeline& timeline, cudaStream_t stream)
      : timeline_(timeline), epoch_(record_event(stream)) {
    finish(stream);
    epoch_time_ = Timeline::Clock::now();
    timeline.profiler = {[](const char* name) { nvtxRangePushA(name); }, [] { nvtxRangePop(); }};
  }

  /// Puts events around whatever `enqueue` adds to a stream.
  template <class Enqueue>
  Interval bracket(Step step, Index bytes, cudaStream_t stream, const Enqueue& enqueue) const {
    timeline_.profiler.enter(name_of(step));
    Event begin = record_event(stream);
    enqueue();
    timeline_.profiler.leave();
    return {step, bytes, std::move(begin), record_event(stream)};
  }

  /// Waits for an interval's work without spinning, and records the interval.
  void record(const Interval& interval) const {
    check(cudaEventSynchronize(interval.end.get()), "reconstructing");
    timeline_.record(
        {interval.step, time_of(interval.begin), time_of(interval.end), interval.bytes});
  }

 private:
  [[nodiscard]] Timeline::Clock::time_point time_of(const Event& event) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, epoch_.get(), event.get()), "timing");
    return epoch_time_ + std::chrono::nanoseconds(Index(1e6 * milliseconds));
  }

  Timeline& timeline_;
  Event epoch_;  ///< Ties the card's clock to the host's.
  Timeline::Clock::time_point epoch_time_;
};

}  // namespace conebeam::cuda
