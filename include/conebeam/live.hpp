#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// FDK during an acquisition. Views are filtered and back-projected in the background as they
/// arrive. If the volume fits the device's budget, only the last batch remains to be done when the
/// last view arrives.
///
/// The object keeps a copy of every view until finish() succeeds, and destroying it earlier
/// abandons the work. Any thread may call it. In a forked child, which lacks the background
/// threads, push() and finish() throw.
class LiveFdk {
 public:
  /// Without an `exposure`, the views must be line integrals. `options.progress` is called on a
  /// background thread.
  LiveFdk(const Geometry& geometry, const Grid& grid, const FdkOptions& options = {},
          std::optional<Exposure> exposure = {});
  LiveFdk(LiveFdk&&) noexcept;
  ~LiveFdk();

  [[nodiscard]] const FdkPlan& plan() const;

  /// Copies the geometry's next view, as [row][column], and returns without waiting for the device.
  void push(std::span<const float> view);
  void push(std::span<const std::uint16_t> view);

  /// Waits for the volume and returns it. Only one call gets the volume. Throws InputError if views
  /// are missing, and they can then still be pushed. It also throws if the views leave the result
  /// in doubt, and a second call with `force` then returns the volume. If a CancelScope ends the
  /// wait, the work goes on, and a later call can collect it.
  [[nodiscard]] Volume finish(bool force = false);

  /// The report is empty until finish() has returned.
  [[nodiscard]] const Report& report() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace conebeam
