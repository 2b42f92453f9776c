#include "conebeam/live.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <cstring>
#include <future>
#include <mutex>

#include "conebeam/error.hpp"

namespace conebeam {
namespace live {

/// A source whose reads wait for their views.
class Arrivals final : public ProjectionSource {
 public:
  explicit Arrivals(const Geometry& geometry)
      : detector_(geometry.detector()), views_(geometry.view_count()) {}

  [[nodiscard]] SourceLayout layout() const override {
    return {.detector = detector_, .views = std::ssize(views_), .live = true};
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

  /// Once nothing reads them.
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
  std::shared_ptr<live::Arrivals> arrivals;
  Fdk fdk;
  Volume volume;
  Report report;
  std::future<Report> running;  ///< Last, so that it has ended before the rest goes.
};

LiveFdk::LiveFdk(const Geometry& geometry, const Grid& grid, const FdkOptions& options,
                 std::optional<Exposure> exposure) {
  const auto arrivals = std::make_shared<live::Arrivals>(geometry);
  state_ = std::make_unique<State>(
      State{arrivals, Fdk({geometry, arrivals, std::move(exposure)}, grid, options),
            Volume{grid, std::vector<float>(grid.voxels())}});
  state_->running = std::async(std::launch::async,
                               [&state = *state_] { return state.fdk.run(state.volume.voxels); });
}

LiveFdk::LiveFdk(LiveFdk&&) noexcept = default;

LiveFdk::~LiveFdk() {
  if (state_) state_->arrivals->abandon();
}

const FdkPlan& LiveFdk::plan() const { return state_->fdk.plan(); }
const Report& LiveFdk::report() const { return state_->report; }

void LiveFdk::push(std::span<const float> view) {
  state_->arrivals->add({view.begin(), view.end()});
}

void LiveFdk::push(std::span<const std::uint16_t> view) {
  state_->arrivals->add({view.begin(), view.end()});
}

Volume LiveFdk::finish() {
  state_->arrivals->require_all();
  if (!state_->running.valid()) throw InputError("the volume has been taken already");
  state_->report = state_->running.get();
  state_->arrivals->forget();
  return std::move(state_->volume);
}

}  // namespace conebeam
