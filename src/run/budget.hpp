#pragma once

// The memory budgets. --memory and --device-memory mean the same for every job, and are defined
// here.

#include <functional>
#include <string_view>

#include "device/queue.hpp"

namespace conebeam {

struct Budgets {
  Index host = 0;     ///< In bytes. 0 takes half of what is free, or more if the job needs it.
  Index device = 0;   ///< For each card. 0 takes 90% of what is free there.
  int threads = 0;    ///< 0 uses every core.
  int processes = 1;  ///< The processes on this host that share the default budget.

  /// The least that the job's other tasks need, so that a refusal asks for enough to run them all.
  MemoryUse least;
  std::string_view advice;  ///< Added to a refusal: how the job could be made smaller.

  /// Throws InputError if a value is negative.
  void validate() const;

  /// The host memory that a job may take. If that is less than `needed`, throws an InputError that
  /// names the minimum.
  [[nodiscard]] Index host_limit(Index needed) const;

  /// The same for a card. The answer may be an underestimate, provided that it is at least
  /// `wanted`.
  [[nodiscard]] Index device_limit(const Queue& queue, Index needed, Index wanted) const;

  /// Throws InputError unless `use` fits both budgets.
  void require(const Queue& queue, MemoryUse use) const;
};

/// Calls `plan`, which plans several steps of a job within a host budget. If a step refuses the
/// budget, `plan` is called again with larger ones, so that the final refusal names enough memory
/// for all the steps.
void plan_steps(Index budget, const std::function<void(Index budget)>& plan);

}  // namespace conebeam
