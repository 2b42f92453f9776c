#pragma once

// Giving up and taking the GIL, in a way that is safe while Python exits or forks.

#include <nanobind/nanobind.h>

#include <functional>

#include "conebeam/cancel.hpp"

namespace conebeam::python {

/// Lets other Python threads run during a call into the library, which Ctrl-C can then stop.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  CancelScope scope_;
  PyThreadState* thread_;
};

/// Runs Python code from within such a call.
void with_gil(const std::function<void()>& work);

/// Raises KeyboardInterrupt after Ctrl-C, and SystemExit in a daemon thread when the program ends.
/// The caller holds the GIL.
void check_signals();

/// Registers what must happen when Python exits, and when it forks.
void watch_process();

}  // namespace conebeam::python
