#pragma once

#include <chrono>
#include <functional>

namespace conebeam {

/// Lets a caller stop the calls that take no Progress, such as open(), info(), find_axis() and
/// Hysteresis::segment(). While it lives, those that its own thread makes ask `cancelled` some ten
/// times a second, and throw Cancelled if it returns true. It may also throw for itself.
class CancelScope {
 public:
  explicit CancelScope(std::function<bool()> cancelled);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  friend void check_cancelled();

  std::function<bool()> cancelled_;
  std::chrono::steady_clock::time_point asked_ = std::chrono::steady_clock::now();
  CancelScope* outer_;  ///< The scope that was in force before this one, which is asked too.
};

}  // namespace conebeam
