#include "job/monitor.hpp"

#include <algorithm>

#include "conebeam/error.hpp"

namespace conebeam::job {

void Monitor::note(const std::string& text) {
  notes_.push_back(text);
  if (hooks_.on_note) hooks_.on_note(text);
}

void Monitor::diagnose(const Diagnostic& diagnostic) { add({}, {diagnostic}); }

void Monitor::add(const std::vector<std::string>& notes,
                  const std::vector<Diagnostic>& diagnostics) {
  for (const std::string& text : notes) note(text);
  for (const Diagnostic& diagnostic : diagnostics) {
    // Several steps may find the same thing, and so may several ranks.
    if (std::ranges::count(diagnostics_, diagnostic) > 0) continue;
    diagnostics_.push_back(diagnostic);
    const bool refused = diagnostic.severity == Severity::doubt && !force_;
    if (hooks_.on_diagnostic && !refused) hooks_.on_diagnostic(diagnostic);
  }
  refuse_doubts(diagnostics_, force_);
}

bool Monitor::progress(double fraction) {
  if (on_own_thread() && !cancelled_) {
    fraction_ = fraction;
    reported_ = Clock::now();
    if (hooks_.progress && !hooks_.progress(fraction)) cancelled_ = true;
  }
  return !cancelled_ && !(hooks_.cancelled && hooks_.cancelled());
}

bool Monitor::cancelled() {
  // A caller may cancel through `progress`, so that hook is called even during steps that report no
  // progress.
  constexpr std::chrono::milliseconds interval(100);
  if (on_own_thread() && Clock::now() - reported_ > interval) return !progress(fraction_);
  return cancelled_ || (hooks_.cancelled && hooks_.cancelled());
}

void Monitor::check_cancelled() {
  if (cancelled()) throw Cancelled();
}

}  // namespace conebeam::job
