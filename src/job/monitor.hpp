#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "conebeam/job.hpp"

namespace conebeam::job {

/// Calls a job's hooks. It passes on notes, diagnostics and progress, keeps the notes and
/// diagnostics for the report, and knows whether the job has been cancelled.
class Monitor {
 public:
  /// The hooks must outlive the monitor, which belongs to the thread that constructs it.
  explicit Monitor(const JobHooks& hooks, bool force = false) : hooks_(hooks), force_(force) {}

  /// Passes on the options in force. If they set `force`, doubts no longer stop the job.
  void on_options(const ScanOptions& options) {
    force_ = force_ || options.force.value_or(false);
    if (hooks_.on_options) hooks_.on_options(options);
  }

  void on_plan(const Geometry& geometry, const Grid& grid, const FdkPlan& plan) const {
    if (hooks_.on_plan) hooks_.on_plan(geometry, grid, plan);
  }

  void on_iteration(Index iteration, double residual) const {
    if (hooks_.on_iteration) hooks_.on_iteration(iteration, residual);
  }

  void before_writing() const {
    if (hooks_.before_writing) hooks_.before_writing();
  }

  void note(const std::string& text);

  /// Every diagnostic of a job comes here before any output replaces a file. A doubt throws
  /// InputError, unless the job is forced.
  void diagnose(const Diagnostic& diagnostic);

  /// Passes on the notes and diagnostics of one step.
  void add(const std::vector<std::string>& notes, const std::vector<Diagnostic>& diagnostics);

  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

  /// Reports the fraction done, and returns whether to go on. Any thread may call it, but only
  /// calls from the monitor's own thread reach the `progress` hook.
  bool progress(double fraction);

  /// Whether to stop. Any thread may ask.
  bool cancelled();

  /// Throws Cancelled if the job must stop.
  void check_cancelled();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool on_own_thread() const { return std::this_thread::get_id() == thread_; }

  const JobHooks& hooks_;
  bool force_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::vector<std::string> notes_;
  std::vector<Diagnostic> diagnostics_;
  double fraction_ = 0;
  Clock::time_point reported_ = Clock::now();
  std::atomic<bool> cancelled_ = false;
};

}  // namespace conebeam::job
