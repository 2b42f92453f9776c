#include "support/cancel.hpp"

#include <utility>

#include "conebeam/error.hpp"
#include "support/fork.hpp"

namespace conebeam {
namespace {

thread_local CancelScope* innermost_scope = nullptr;

}  // namespace

CancelScope::CancelScope(std::function<bool()> cancelled)
    : cancelled_(std::move(cancelled)), outer_(std::exchange(innermost_scope, this)) {
  work_begins();
}

CancelScope::~CancelScope() {
  innermost_scope = outer_;
  work_ends();
}

void check_cancelled() {
  for (CancelScope* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - scope->asked_ < std::chrono::milliseconds(100)) continue;
    scope->asked_ = now;
    if (scope->cancelled_()) throw Cancelled();
  }
}

}  // namespace conebeam
