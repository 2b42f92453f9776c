#include "threads.hpp"

#include <cxxabi.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace conebeam::python {
namespace {

namespace nb = nanobind;

// The GIL guards all of these.
int calls_under_way = 0;
bool exit_handlers_ran = false;
std::thread::id exiting_thread;  ///< This names no thread until the program starts to exit.

void stop_if_exiting() {
  if (exiting_thread == std::thread::id() || exiting_thread == std::this_thread::get_id()) return;
  PyErr_SetNone(PyExc_SystemExit);  // It ends a thread in silence.
  throw nb::python_error();
}

/// Python before 3.14 ends a thread that asks for the GIL during exit by unwinding its stack, which
/// aborts a C++ program. This function makes such a thread wait for the process to end instead, as
/// later versions of Python do.
template <class Work>
void surviving_exit(const Work& work) {
  try {
    work();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Stops the calls of daemon threads, so that none is at work while its libraries are unloaded.
void end_calls(void* /*unused*/) noexcept {
  // The exit handlers were cleared without being run, as multiprocessing does, so Python is not
  // exiting.
  if (!exit_handlers_ran) return;
  exiting_thread = std::this_thread::get_id();
  // The wait is limited to about 3 s, because a call may be stuck in the user's own callback.
  for (int waits = 0; calls_under_way > 0 && waits < 300; ++waits) {
    const nb::gil_scoped_release released;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

ReleasedGil::ReleasedGil()
    : scope_([] {
        with_gil(check_signals);
        return false;
      }) {
  stop_if_exiting();
  ++calls_under_way;
  thread_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  surviving_exit([&] { PyEval_RestoreThread(thread_); });
  --calls_under_way;
}

void with_gil(const std::function<void()>& work) {
  PyGILState_STATE state{};
  surviving_exit([&] { state = PyGILState_Ensure(); });
  try {
    surviving_exit(work);
  } catch (...) {
    PyGILState_Release(state);
    throw;
  }
  PyGILState_Release(state);
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  stop_if_exiting();
}

void watch_process() {
  // Python never frees what a daemon thread holds, and nanobind would report that as a leak.
  nb::set_leak_warnings(false);
  // Another exit handler may still wait for a thread's result. So the calls are ended when this
  // handler's argument is destroyed, which is after all handlers have run.
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([](nb::handle) { exit_handlers_ran = true; }),
      nb::capsule(&exit_handlers_ran, end_calls));
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("after_in_child") = nb::cpp_function([] { calls_under_way = 0; }));
}

}  // namespace conebeam::python
