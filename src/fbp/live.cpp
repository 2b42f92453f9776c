#include "conebeam/live.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <future>
#include <mutex>

#include "conebeam/error.hpp"
#include "fbp/preparation.hpp"
#include "support/cancel.hpp"

namespace conebeam {
namespace live {

/// A source whose reads wait for their views.
class LiveSource final : public ProjectionSource {
 public:
  explicit LiveSource(const Geometry& geometry)
      : detector_(geometry.detector()), views_(geometry.view_count()) {}

  [[nodiscard]] SourceLayout layout() const override {
    return {.detector = detector_, .views = std::ssize(views_), .live = !complete};
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return view < count_ || abandoned_; });
    if (abandoned_) throw Cancelled();
    lock.unlock();
    std::memcpy(out.data(), &views_[view][rows.begin * detector_.columns], out.size());
  }

  void add(std::vector<float> view) {
    if (std::ssize(view) != detector_.pixels()) {
      throw InputError(fmt::format("a view has {} pixels, but the geometry's are {} x {}",
                                   view.size(), detector_.columns, detector_.rows));
    }
    const std::scoped_lock lock(mutex_);
    if (count_ == std::ssize(views_)) {
      throw InputError(fmt::format("all {} views of the geometry are in already", count_));
    }
    views_[count_++] = std::move(view);
    changed_.notify_all();
  }

  void require_all() const {
    const std::scoped_lock lock(mutex_);
    if (count_ == std::ssize(views_)) return;
    throw InputError(
        fmt::format("only {} of the geometry's {} views are in", count_, views_.size()));
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    abandoned_ = true;
    changed_.notify_all();
  }

  /// Set once all views have been read. The source then stops being live, and can be sampled.
  std::atomic<bool> complete = false;

  /// Frees the views. Call it only when nothing reads them any more.
  void forget() {
    for (std::vector<float>& view : views_) view = std::vector<float>();
  }

 private:
  Detector detector_;
  std::vector<std::vector<float>> views_;
  Index count_ = 0;
  bool abandoned_ = false;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
};

}  // namespace live

struct LiveFdk::State {
  State(const Geometry& geometry, const Grid& grid, FdkOptions given,
        std::optional<Exposure> exposure)
      : arrivals(std::make_shared<live::LiveSource>(geometry)),
        scan{geometry, arrivals, std::move(exposure)},
        options(std::move(given)),
        fdk(scan, grid, options),
        volume{grid, std::vector<float>(grid.voxels())},
        running(std::async(std::launch::async, [this] { return run(); })) {}

  /// Only the whole scan shows whether its rows are truncated or shaded. If they are, the scan is
  /// reconstructed a second time.
  Report run() {
    const PreparedScan assumed = prepare_for_filter(scan, options.corrections);
    Report first = fdk.run(volume.voxels);
    arrivals->complete = true;
    const PreparedScan found = prepare_for_filter(scan, options.corrections);
    if (found.notes == assumed.notes && found.warnings == assumed.warnings) return first;
    FdkOptions forced = options;
    forced.force = true;  // Doubts are refused later, by finish(), so the scan is not lost.
    return repeated.emplace(scan, volume.grid, forced).run(volume.voxels);
  }

  [[nodiscard]] bool forked() const { return getpid() != process; }

  void require_own_process() const {
    if (!forked()) return;
    throw Error("a LiveFdk works only in the process that made it; make a new one after a fork");
  }

  pid_t process = getpid();
  std::shared_ptr<live::LiveSource> arrivals;
  Scan scan;
  FdkOptions options;
  Fdk fdk;
  std::optional<Fdk> repeated;
  Volume volume;
  Report report;
  std::atomic<bool> taken = false;
  /// Declared last, so that the work ends before the other members are destroyed.
  std::shared_future<Report> running;
};

LiveFdk::LiveFdk(const Geometry& geometry, const Grid& grid, const FdkOptions& options,
                 std::optional<Exposure> exposure)
    : state_(std::make_unique<State>(geometry, grid, options, std::move(exposure))) {}

LiveFdk::LiveFdk(LiveFdk&&) noexcept = default;

LiveFdk::~LiveFdk() {
  if (!state_) return;
  if (state_->forked()) {
    // Destroying the state would wait for threads that only the parent has.
    [[maybe_unused]] const State* kept = state_.release();
    return;
  }
  state_->arrivals->abandon();
}

const FdkPlan& LiveFdk::plan() const {
  return (state_->taken && state_->repeated ? *state_->repeated : state_->fdk).plan();
}

const Report& LiveFdk::report() const { return state_->report; }

void LiveFdk::push(std::span<const float> view) {
  state_->require_own_process();
  state_->arrivals->add({view.begin(), view.end()});
}

void LiveFdk::push(std::span<const std::uint16_t> view) {
  state_->require_own_process();
  state_->arrivals->add({view.begin(), view.end()});
}

Volume LiveFdk::finish(bool force) {
  state_->require_own_process();
  state_->arrivals->require_all();
  const std::shared_future<Report> running = state_->running;  // Each thread needs its own copy.
  while (running.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    check_cancelled();
  }
  const Report& report = running.get();
  refuse_doubts(report.warnings, force || state_->options.force);
  if (state_->taken.exchange(true)) throw InputError("the volume has been taken already");
  state_->report = report;
  state_->arrivals->forget();
  return std::move(state_->volume);
}

}  // namespace conebeam
