#include "run/budget.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

constexpr std::string_view host_budget = "the budget (--memory)";

class TooLittleMemory : public InputError {
 public:
  TooLittleMemory(std::string_view what, Index limit, Index least, const std::string& where,
                  std::string_view hint)
      : InputError(
            fmt::format("{} of {:.4g} MiB is too small: this job needs at least {} MiB{}{}{}", what,
                        double(limit) / mebibyte, divide_up(least, mebibyte), where,
                        hint.empty() ? "" : "; ", hint)),
        of_host_budget(what == host_budget),
        needed(least),
        advice(hint) {}

  bool of_host_budget;
  Index needed;
  std::string_view advice;  ///< This views a string literal, so it never dangles.

 private:
  static constexpr Index mebibyte = 1 << 20;
};

}  // namespace

void Budgets::validate() const {
  if (host < 0 || device < 0) throw InputError("a memory budget cannot be negative");
  thread_count(threads);
}

Index Budgets::host_limit(Index needed) const {
  needed = std::max(needed, least.host);
  Index limit = host;
  if (host == 0) {
    // Half is left for the page cache and for other programs, unless the job needs it.
    const Index free = free_host_memory() / std::max(processes, 1);
    limit = std::max(free / 2, std::min(needed, free));
  }
  if (limit >= needed) return limit;
  throw TooLittleMemory(host > 0 ? host_budget : "the free memory", limit, needed, "", advice);
}

Index Budgets::device_limit(const Queue& queue, Index needed, Index wanted) const {
  needed = std::max(needed, least.device);
  const Index usable = queue.free_memory(divide_up(std::max(needed, wanted), 9) * 10) / 10 * 9;
  const bool given = device > 0 && device < usable;
  const Index limit = given ? device : usable;
  if (limit >= needed) return limit;
  throw TooLittleMemory(given ? "the budget (--device-memory)" : "the free device memory", limit,
                        needed, " on " + queue.device(), advice);
}

void Budgets::require(const Queue& queue, MemoryUse use) const {
  if (use.host > 0) static_cast<void>(host_limit(use.host));
  if (use.device > 0) static_cast<void>(device_limit(queue, use.device, use.device));
}

void plan_steps(Index budget, const std::function<void(Index)>& plan) {
  std::string_view advice;
  for (Index trial = budget;;) {
    try {
      plan(trial);
    } catch (const TooLittleMemory& refusal) {
      if (!refusal.of_host_budget || refusal.needed <= trial) throw;
      trial = refusal.needed;
      if (advice.empty()) advice = refusal.advice;
      continue;
    }
    if (trial == budget) return;
    throw TooLittleMemory(host_budget, budget, trial, "", advice);
  }
}

}  // namespace conebeam
