#include "viewer/background_task.hpp"

#include "conebeam/cancel.hpp"
#include "conebeam/error.hpp"

namespace conebeam::viewer {

void BackgroundTask::update(const std::function<void(Status&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(status_);
}

BackgroundTask::Status BackgroundTask::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

JobHooks BackgroundTask::hooks() {
  return {.progress =
              [this](double done) {
                update([&](Status& status) { status.progress = done; });
                return !cancelled_;
              },
          .cancelled = [this] { return cancelled_.load(); },
          .on_note =
              [this](const std::string& note) {
                update([&](Status& status) { status.notes.push_back(note); });
              },
          .on_diagnostic =
              [this](const Diagnostic& diagnostic) {
                update([&](Status& status) { status.diagnostics.push_back(diagnostic); });
              }};
}

void BackgroundTask::start(std::function<Result(const JobHooks&)> work) {
  const std::scoped_lock lock(mutex_);
  if (status_.running) throw InputError("another job is running; wait for it, or cancel it");
  status_ = {.running = true};
  cancelled_ = false;
  thread_ = std::jthread([this, work = std::move(work)]() mutable {
    Result result;
    std::string error;
    try {
      const JobHooks own = hooks();
      const CancelScope scope(own.cancelled);
      result = work(own);
    } catch (const std::exception& fault) {
      error = fault.what();
    }
    // This removes the work's partial files before the page learns that it has ended.
    work = nullptr;
    update([&](Status& status) {
      status.running = false;
      status.cancelled = cancelled_ && !error.empty();
      status.error = error;
      status.result = std::move(result);
    });
  });
}

}  // namespace conebeam::viewer
