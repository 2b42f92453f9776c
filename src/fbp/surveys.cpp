#include "fbp/surveys.hpp"

#include <algorithm>

#include "fbp/cone_survey.hpp"

namespace conebeam {
namespace {

/// A chain on which the survey for the cone terms can be planned, but not run.
StageChain chain_for_cone_plan(const FdkProblem& problem) {
  StageChain chain = problem.chain;
  set_cone_survey(chain, problem, nullptr);
  return chain;
}

/// The smallest band that holds both the rows that the slices need and the rows `others`.
Range band_with(const FdkProblem& problem, Range others) {
  const Range band = band_of(problem.slice_rows, problem.slices);
  if (others.empty()) return band;
  return {std::min(band.begin, others.begin), std::max(band.end, others.end)};
}

}  // namespace

FdkSurveys::FdkSurveys(const FdkProblem& problem)
    : FdkSurveys(problem, problem.cone_terms ? cone_survey_rows(problem) : Range{}) {}

FdkSurveys::FdkSurveys(const FdkProblem& problem, Range cone_rows)
    : of_stages_(problem.chain, band_with(problem, cone_rows), views_along(problem.orbit)),
      table_bytes_(of_stages_.table_bytes()) {
  if (!problem.cone_terms) return;
  of_cone_.emplace(chain_for_cone_plan(problem), cone_rows, cone_survey_views(problem.orbit));
  table_bytes_ += of_cone_->table_bytes() + cone_survey_bytes(problem);
}

MemoryUse FdkSurveys::least(const FdkProblem& problem, const Queue& queue) const {
  const MemoryUse least = of_stages_.least(problem.chain, queue);
  return of_cone_ ? larger(least, of_cone_->least(chain_for_cone_plan(problem), queue)) : least;
}

void FdkSurveys::plan(const FdkProblem& problem, const Queues& queues, const Budgets& budgets,
                      MemoryUse resident) {
  of_stages_.plan(problem.chain, queues, budgets, resident);
  if (of_cone_) of_cone_->plan(chain_for_cone_plan(problem), queues, budgets, resident);
}

std::vector<Timeline::Span> FdkSurveys::run(FdkProblem& problem, const Queues& queues,
                                            const Progress& progress) const {
  std::vector<Timeline::Span> spans = of_stages_.run(problem.chain, queues, progress);
  problem.job.lights = problem.chain.program().lights;
  if (!of_cone_ || !problem.cone_terms) return spans;

  set_cone_survey(problem.chain, problem, &*problem.cone_terms);
  const Progress after_stages = [&](double done) {
    return progress(of_stages_.empty() ? done : 1);
  };
  std::ranges::copy(of_cone_->run(problem.chain, queues, after_stages), std::back_inserter(spans));
  return spans;
}

}  // namespace conebeam
