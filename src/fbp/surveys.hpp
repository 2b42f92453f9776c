#pragma once

#include <optional>

#include "fbp/problem.hpp"
#include "views/survey.hpp"

namespace conebeam {

/// The surveys that precede a reconstruction. The stages' surveys run first. The cone terms' survey
/// has its own pass afterwards, since it must see the corrected views. Each member function is as
/// in Surveys.
class FdkSurveys {
 public:
  explicit FdkSurveys(const FdkProblem& problem);

  [[nodiscard]] bool empty() const { return of_stages_.empty() && !of_cone_; }
  [[nodiscard]] Index table_bytes() const { return table_bytes_; }
  [[nodiscard]] MemoryUse least(const FdkProblem& problem, const Queue& queue) const;
  void plan(const FdkProblem& problem, const Queues& queues, const Budgets& budgets,
            MemoryUse resident);

  /// Runs the surveys, and completes `problem`, which is a copy of the one they were planned for.
  std::vector<Timeline::Span> run(FdkProblem& problem, const Queues& queues,
                                  const Progress& progress) const;

 private:
  FdkSurveys(const FdkProblem& problem, Range cone_rows);

  Surveys of_stages_;
  std::optional<Surveys> of_cone_;
  Index table_bytes_;
};

}  // namespace conebeam
