#include "job/batch/job_thread.hpp"

#include <algorithm>
#include <utility>

#include "conebeam/devices.hpp"
#include "conebeam/error.hpp"
#include "support/host.hpp"

namespace conebeam::job {
namespace {

/// From this fraction on, a job has little left to do on its card.
constexpr double nearly_done = 0.9;

/// Whether a plan runs on cards alone, and takes so little memory that a second job will not
/// notice.
bool leaves_room(const FdkPlan& plan) {
  constexpr Index share = 8;
  const std::vector<DeviceInfo> devices = list_devices().devices;
  return std::ranges::all_of(plan.lanes, [&](const DevicePlan& lane) {
    const auto card = std::ranges::find(devices, lane.device, &DeviceInfo::name);
    return lane.device_bytes > 0 && share * lane.host_bytes < free_host_memory() &&
           (card == devices.end() || share * lane.device_bytes < card->memory);
  });
}

}  // namespace

JobThread::JobThread(std::function<void(JobThread&)> work, std::function<bool()> cancelled)
    : cancelled_(std::move(cancelled)) {
  work_ = std::async(std::launch::async, [this, work = std::move(work)] {
    std::packaged_task<void(JobThread&)> task(work);
    task(*this);
    change([&] { has_ended_ = true; });
    task.get_future().get();
  });
}

JobThread::~JobThread() {
  change([&] { is_cancelled_ = true; });
}

void JobThread::change(const std::function<void()>& what) {
  const std::scoped_lock lock(mutex_);
  what();
  changed_.notify_all();
}

JobHooks JobThread::hooks() {
  // A hook that keeps its arguments for the caller's hook of the same name.
  const auto kept = [this](auto JobHooks::* hook) {
    return [this, hook](const auto&... arguments) {
      change([&] {
        messages_.emplace_back([=](const JobHooks& hooks) {
          if (hooks.*hook) (hooks.*hook)(arguments...);
        });
      });
    };
  };
  return {
      .progress =
          [this](double done) {
            change([&] { done_ = done; });
            return true;
          },
      .cancelled = [this] { return must_stop(); },
      .on_options =
          [this, keep = kept(&JobHooks::on_options)](const ScanOptions& options) {
            keep(options);
            has_budget_ = options.memory || options.device_memory;
          },
      .on_note = kept(&JobHooks::on_note),
      .on_diagnostic = kept(&JobHooks::on_diagnostic),
      .on_plan =
          [this, keep = kept(&JobHooks::on_plan)](const Geometry& geometry, const Grid& grid,
                                                  const FdkPlan& plan) {
            keep(geometry, grid, plan);
            change([&, has_room = !has_budget_ && leaves_room(plan)] { leaves_room_ = has_room; });
          },
      .on_iteration = kept(&JobHooks::on_iteration)};
}

void JobThread::wait_for_turn() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_turn_ || is_cancelled_; });
  if (must_stop()) throw Cancelled();
}

void JobThread::start_turn() {
  change([&] { has_turn_ = true; });
}

void JobThread::relay(const JobHooks& hooks, JobThread* next) {
  start_turn();
  double told = 0;
  for (bool has_ended = false; !has_ended;) {
    std::unique_lock lock(mutex_);
    // A caller that cancels through `progress` is asked even while nothing changes.
    changed_.wait_for(lock, std::chrono::milliseconds(100),
                      [&] { return has_ended_ || done_ != told || !messages_.empty(); });
    const std::deque<Message> messages = std::exchange(messages_, {});
    const bool is_ending = leaves_room_ && done_ >= nearly_done;
    told = done_;
    has_ended = has_ended_;
    lock.unlock();
    if (is_ending && next != nullptr) next->start_turn();
    for (const Message& message : messages) message(hooks);
    if (hooks.progress && !hooks.progress(told)) throw Cancelled();
  }
  work_.get();
}

}  // namespace conebeam::job
