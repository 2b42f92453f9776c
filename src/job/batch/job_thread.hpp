#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include "conebeam/job.hpp"

namespace conebeam::job {

/// Does a job on a thread of its own, so that it can prepare while another job runs. What the job
/// says waits until relay() passes it on, so the caller's hooks hear of one job at a time.
class JobThread {
 public:
  /// Starts `work`, which gives hooks() to its job, and calls wait_for_turn() before the main part.
  JobThread(std::function<void(JobThread&)> work, std::function<bool()> cancelled);
  JobThread(const JobThread&) = delete;
  JobThread& operator=(const JobThread&) = delete;
  /// Cancels the job, if it still runs, and waits for it.
  ~JobThread();

  [[nodiscard]] JobHooks hooks();

  /// Returns once start_turn() has been called. Throws Cancelled if the job must stop.
  void wait_for_turn();
  void start_turn();

  /// Passes the job's messages to the hooks until it ends, and rethrows any exception of its work.
  /// If a card has room for a second job, the turn of `next` starts while the last slices are
  /// written.
  void relay(const JobHooks& hooks, JobThread* next);

 private:
  using Message = std::function<void(const JobHooks&)>;

  /// Changes what the mutex guards, and wakes whoever waits for that.
  void change(const std::function<void()>& what);
  [[nodiscard]] bool must_stop() const { return is_cancelled_ || (cancelled_ && cancelled_()); }

  std::function<bool()> cancelled_;
  std::atomic<bool> is_cancelled_ = false;
  bool has_budget_ = false;  ///< Two jobs would not fit a budget. Only the job's thread uses this.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Message> messages_;
  double done_ = 0;
  bool has_turn_ = false;
  bool has_ended_ = false;
  bool leaves_room_ = false;
  std::future<void> work_;
};

}  // namespace conebeam::job
