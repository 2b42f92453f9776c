#pragma once

#include <chrono>
#include <functional>

namespace conebeam {

/// Lets a caller stop the functions that take no Progress, such as open(), info(), find_axis() and
/// Hysteresis::segment(). While the scope exists, such functions on the same thread call
/// `cancelled` about ten times a second, and throw Cancelled if it returns true. `cancelled` may
/// also throw an exception of its own.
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
  CancelScope* outer_;  ///< The enclosing scope, which is checked too.
};

}  // namespace conebeam
