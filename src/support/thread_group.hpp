#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace conebeam {

/// Threads that end together: the first to throw asks the rest to stop, and its exception
/// reaches the thread that waits.
class ThreadGroup {
 public:
  ThreadGroup() = default;
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;

  ~ThreadGroup() {
    stop_.request_stop();
    std::unique_lock lock(mutex_);  // A thread may still be spawning another.
    ended_.wait(lock, [&] { return running_ == 0; });
  }

  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

  void spawn(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    threads_.emplace_back([this, work = std::move(work)] {
      std::exception_ptr error;
      try {
        work();
      } catch (...) {
        error = std::current_exception();
      }
      note_end(error);
    });
    ++running_;
  }

  /// Whether every thread has ended in time. Once they have, it throws the first exception.
  bool wait_for(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    if (!ended_.wait_for(lock, timeout, [&] { return running_ == 0; })) return false;
    if (error_) std::rethrow_exception(error_);
    return true;
  }

 private:
  void note_end(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (error && !error_) {
      error_ = error;
      stop_.request_stop();
    }
    --running_;
    ended_.notify_all();
  }

  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable ended_;
  int running_ = 0;
  std::exception_ptr error_;
  // This is last, so that the threads are joined before the other members are destroyed.
  std::vector<std::jthread> threads_;
};

}  // namespace conebeam
