#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "conebeam/job.hpp"

namespace conebeam::viewer {

/// A long task that the page starts, watches and may cancel. Only one runs at a time.
class BackgroundTask {
 public:
  /// What a finished task returns to the page.
  struct Result {
    std::vector<std::filesystem::path> written;
    ScanOptions found{};
  };

  struct Status {
    bool running = false;
    bool cancelled = false;
    double progress = 0;
    std::vector<std::string> notes;
    std::vector<Diagnostic> diagnostics;
    std::string error;
    Result result;
  };

  ~BackgroundTask() { cancel(); }

  /// Starts `work` on another thread. The hooks that it receives may be called on any thread.
  /// Throws InputError if a task is running already.
  void start(std::function<Result(const JobHooks&)> work);

  void cancel() { cancelled_ = true; }

  [[nodiscard]] Status status() const;

 private:
  void update(const std::function<void(Status&)>& change);
  JobHooks hooks();

  mutable std::mutex mutex_;
  Status status_;
  std::atomic<bool> cancelled_ = false;
  std::jthread thread_;
};

}  // namespace conebeam::viewer
