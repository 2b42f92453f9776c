#include "run/budget.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

[[noreturn]] void refuse(std::string_view what, Index limit, Index needed, const std::string& where,
                         std::string_view advice) {
  constexpr Index mebibyte = 1 << 20;
  throw InputError(
      fmt::format("{} of {:.4g} MiB is too small: this job needs at least {} MiB{}{}{}", what,
                  double(limit) / mebibyte, divide_up(needed, mebibyte), where,
                  advice.empty() ? "" : "; ", advice));
}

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
  refuse(host > 0 ? "the budget (--memory)" : "the free memory", limit, needed, "", advice);
}

Index Budgets::device_limit(const Queue& queue, Index needed, Index wanted) const {
  needed = std::max(needed, least.device);
  const Index usable = queue.free_memory(divide_up(std::max(needed, wanted), 9) * 10) / 10 * 9;
  const bool given = device > 0 && device < usable;
  const Index limit = given ? device : usable;
  if (limit >= needed) return limit;
  refuse(given ? "the budget (--device-memory)" : "the free device memory", limit, needed,
         " on " + queue.device(), advice);
}

void Budgets::require(const Queue& queue, MemoryUse use) const {
  if (use.host > 0) static_cast<void>(host_limit(use.host));
  if (use.device > 0) static_cast<void>(device_limit(queue, use.device, use.device));
}

}  // namespace conebeam
