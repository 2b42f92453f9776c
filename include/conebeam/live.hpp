#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// FDK during an acquisition. Views are filtered and summed in the background as they come, so if
/// the volume fits the device's budget, only the last batch is left when the last view is in.
/// It keeps a copy of every view until it is finished. Destroying it earlier abandons the work.
/// Any thread may call it. In a forked child, which lacks its threads, push() and finish() throw.
class LiveFdk {
 public:
  /// With no exposure, views are line integrals. `options.progress` is called on another thread.
  LiveFdk(const Geometry& geometry, const Grid& grid, const FdkOptions& options = {},
          std::optional<Exposure> exposure = {});
  LiveFdk(LiveFdk&&) noexcept;
  ~LiveFdk();

  [[nodiscard]] const FdkPlan& plan() const;

  /// Copies the geometry's next view, as [row][column], and returns without waiting for the device.
  void push(std::span<const float> view);
  void push(std::span<const std::uint16_t> view);

  /// Waits for the volume, which only one call gets. Throws InputError if views are missing; they
  /// can still be pushed. If a CancelScope ends the wait, the work goes on for the next call.
  /// If the views turn out to leave a doubt, it throws too, and a call with `force` gets the
  /// volume.
  [[nodiscard]] Volume finish(bool force = false);

  /// Empty until it is finished.
  [[nodiscard]] const Report& report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace conebeam
