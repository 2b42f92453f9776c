#include "solve/host_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"

namespace conebeam {

std::unique_ptr<Scratch> plan_arrays(const Budgets& budgets, const StepPlanner& plan) {
  budgets.validate();
  std::unique_ptr<Scratch> scratch;
  try {
    plan(budgets.host, nullptr);
  } catch (const InputError&) {
    // If the refusal was not for lack of memory, the second plan throws the same error.
    plan_steps(budgets.host, [&](Index budget) {
      // Most of the budget is left for the projectors' tiles. A larger window would be no faster.
      const Index limit = budget > 0 ? budget : budgets.host_limit(0);
      scratch = std::make_unique<Scratch>(std::min(limit / 4, Index{1} << 30));
      plan(budget, scratch.get());
    });
  }
  return scratch;
}

std::string place_scratch(Scratch& scratch, Index bytes, const std::filesystem::path& nearby) {
  return fmt::format(
      "the solver's arrays do not fit in memory (--memory), so they take {} MiB of scratch files "
      "in {}, which is slower",
      divide_up(bytes, 1 << 20), scratch.choose_folder(bytes, nearby).string());
}

Memory host_array(const Scratch* scratch, Index floats) {
  if (scratch != nullptr) return scratch->queue().allocate(floats);
  return {new float[floats], std::default_delete<float[]>()};
}

void copy_on_host(const Scratch* scratch, const float* from, Index count, float* to) {
  if (scratch != nullptr) return scratch->queue().copy(from, count, to);
  std::copy_n(from, count, to);
}

}  // namespace conebeam
