// Each lane, which is one device's pipeline, has three threads, joined by pools of buffers:
//
//     input → read ═ staging buffers ═ work ═ accumulators ═ write → output
//
// So one chunk is read while another is worked on and the previous slab is written. A single lane
// with nothing to read or write runs on the caller's thread, since threads would only delay it.

#include "run/executor.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>

#include "conebeam/error.hpp"
#include "run/dispatcher.hpp"
#include "run/lane.hpp"
#include "support/channel.hpp"
#include "support/fork.hpp"
#include "support/host.hpp"
#include "support/thread_group.hpp"

namespace conebeam {
namespace {

double fraction_after(const Chunk& chunk) {
  const Range all = chunk.whole.region.layers;
  return double(chunk.layers.end - all.begin) / double(all.size());
}

LaneResult run_sequentially(const Task& task, Queue& queue, const Tiling& tiling,
                            const std::function<void(double)>& report) {
  Range slab;
  const auto report_slab = [&](double done) {
    report((double(slab.begin - task.layers.begin) + done * double(slab.size())) /
           double(task.layers.size()));
  };
  Lane lane(task, queue, tiling, true, {}, report_slab);
  for_each_piece(task.layers, tiling.shape.slab, [&](Range next) {
    slab = next;
    report_slab(0);
    for (const Chunk& chunk : lane.chunks_of(slab)) lane.add(chunk, {}, 0);
    lane.end();
    lane.write(slab, 0, {});
  });
  return {task.layers.size(), lane.timeline().spans()};
}

/// A lane, and what its three threads do.
class ThreadedLane {
 public:
  ThreadedLane(const Task& task, Queue& queue, const Plan& plan, int index, Dispatcher& dispatcher,
               std::stop_token abort)
      : index_(index),
        tiling_(plan.lanes[index].tiling),
        dispatcher_(dispatcher),
        stop_(dispatcher.stop_source(index).get_token()),
        abort_(std::move(abort)),
        on_abort_(abort_, [source = dispatcher.stop_source(index)] { source.request_stop(); }),
        lane_(task, queue, tiling_, plan.lanes.size() == 1, stop_,
              [this](double done) { dispatcher_.advance(index_, done); }) {
    for (int k = 0; k < tiling_.shape.accumulators; ++k) free_accumulators_.push(k);
  }

  void read() {
    while (const std::optional<Range> slab = dispatcher_.claim(index_)) {
      for (const Chunk& chunk : lane_.chunks_of(*slab)) {
        const std::optional<Lane::Staging*> staging = take_staging();
        if (!staging) break;
        lane_.read(chunk, **staging);
        chunks_.push({chunk, *staging});
      }
    }
    chunks_.close();
  }

  void work() {
    std::optional<int> accumulator;
    while (const auto next = chunks_.pop(stop_)) {
      const auto& [chunk, staging] = *next;
      if (chunk.starts_slab()) accumulator = free_accumulators_.pop(stop_);
      if (!accumulator) break;
      pause_during_fork();
      lane_.add(chunk, *staging, *accumulator);
      free_staging_.push(staging);
      if (!chunk.ends_slab()) {
        dispatcher_.advance(index_, fraction_after(chunk));
      } else if (dispatcher_.complete(index_)) {
        lane_.end();
        slabs_.push({chunk.whole.slab, *accumulator});
      }
    }
    slabs_.close();
  }

  void write() {
    while (const auto next = slabs_.pop(abort_)) {
      const auto [slab, accumulator] = *next;
      lane_.write(slab, accumulator, abort_);
      written_ += slab.size();
      free_accumulators_.push(accumulator);
    }
  }

  [[nodiscard]] LaneResult result() const { return {written_, lane_.timeline().spans()}; }

 private:
  /// Staging buffers are allocated as they are first needed, so the first chunk does not wait for
  /// the whole pool.
  std::optional<Lane::Staging*> take_staging() {
    if (std::ssize(staging_) == tiling_.staging_buffers) return free_staging_.pop(stop_);
    return &staging_.emplace_back(lane_.allocate_staging());
  }

  int index_;
  Tiling tiling_;
  Dispatcher& dispatcher_;
  std::stop_token stop_;   ///< Ends reading and working. Slabs that are complete still get written.
  std::stop_token abort_;  ///< Ends everything.
  std::stop_callback<std::function<void()>> on_abort_;
  std::deque<Lane::Staging> staging_;
  Lane lane_;
  Channel<Lane::Staging*> free_staging_;
  Channel<std::pair<Chunk, Lane::Staging*>> chunks_;
  Channel<int> free_accumulators_;
  Channel<std::pair<Range, int>> slabs_;
  Index written_ = 0;
};

std::vector<LaneResult> run_on_threads(const Task& task, const Queues& queues, const Plan& plan,
                                       const std::function<void(double)>& report) {
  // A caller's stream may mean a different stream on each thread, as CUDA's per-thread stream does.
  // So a queue is drained before another thread uses it.
  for (const LanePlan& lane : plan.lanes) queues[lane.queue]->finish();
  std::vector<LaneSpeed> speeds(plan.lanes.size());
  std::ranges::transform(plan.lanes, speeds.begin(), &LanePlan::speed);
  Dispatcher dispatcher(task.layers, speeds);
  double done = 0;
  const auto report_done = [&] { report(done = std::max(done, dispatcher.fraction_done())); };
  report_done();

  std::vector<std::optional<ThreadedLane>> lanes(plan.lanes.size());
  // This is declared after the lanes, so that its threads end before the lanes are destroyed.
  ThreadGroup threads;
  for (int k = 0; k < std::ssize(lanes); ++k) {
    threads.spawn([&, k] {
      const LanePlan& own = plan.lanes[k];
      with_own_arena(plan.threads, [&] {
        ThreadedLane& lane =
            lanes[k].emplace(task, *queues[own.queue], plan, k, dispatcher, threads.stop_token());
        threads.spawn([&lane, &own] { with_own_arena(own.tiling.readers, [&] { lane.read(); }); });
        threads.spawn([&lane, &own] { with_own_arena(own.tiling.writers, [&] { lane.write(); }); });
        lane.work();
        queues[own.queue]->finish();
      });
    });
  }
  while (!threads.wait_for(std::chrono::milliseconds(100))) report_done();
  report_done();

  std::vector<LaneResult> results;
  results.reserve(lanes.size());
  for (const std::optional<ThreadedLane>& lane : lanes) results.push_back(lane->result());
  return results;
}

}  // namespace

std::vector<LaneResult> execute(const Task& task, const Queues& queues, const Plan& plan,
                                const Progress& progress) {
  const auto report = [&](double done) {
    if (progress && !progress(done)) throw Cancelled();
  };
  work_begins();
  const struct Ending {
    ~Ending() { work_ends(); }
  } ending;
  const LanePlan& first = plan.lanes.front();
  Queue& queue = *queues[first.queue];
  if (plan.lanes.size() > 1 || task.uses_staging(queue))
    return run_on_threads(task, queues, plan, report);

  LaneResult result;
  with_threads(plan.threads, [&] { result = run_sequentially(task, queue, first.tiling, report); });
  return {std::move(result)};
}

}  // namespace conebeam
