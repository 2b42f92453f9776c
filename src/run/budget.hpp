#pragma once

// The one meaning of --memory and --device-memory, for every job.

#include <functional>
#include <string_view>

#include "device/queue.hpp"

namespace conebeam {

struct Budgets {
  Index host = 0;     ///< In bytes. 0 takes half of what is free, or more if the job needs it.
  Index device = 0;   ///< For each card. 0 takes 90% of what is free there.
  int threads = 0;    ///< 0 uses every core.
  int processes = 1;  ///< Those on this host among which the default is divided.

  /// The least that the job's other tasks need, so that a refusal asks for enough to run them all.
  MemoryUse least;
  std::string_view advice;  ///< Added to a refusal: how the job could be made smaller.

  /// Throws InputError if a value is negative.
  void validate() const;

  /// What a job may take of the host's memory. Throws InputError, with the minimum, if that is less
  /// than it has `needed`.
  [[nodiscard]] Index host_limit(Index needed) const;

  /// The same for a card. The answer may be too low, as long as it is more than is `wanted`.
  [[nodiscard]] Index device_limit(const Queue& queue, Index needed, Index wanted) const;

  /// Throws InputError unless this fits.
  void require(const Queue& queue, MemoryUse use) const;
};

/// Calls `plan` with a host budget, to plan several steps of a job. If a step refuses the budget,
/// the later ones are planned with more, so that the refusal names enough for them all.
void plan_steps(Index budget, const std::function<void(Index budget)>& plan);

}  // namespace conebeam
