#pragma once

#include "run/executor.hpp"
#include "views/chain.hpp"

namespace conebeam {

/// The views sorted by angle. They keep the scan's order if views at the same angle can differ, as
/// on a helix or with a detector displaced to both sides.
std::vector<int> views_along(const Orbit& orbit);

/// Like views_along(), but fits the orbit itself. Views that define no axis keep the scan's order.
std::vector<int> views_by_angle(const Geometry& geometry);

/// The passes over a sample of the views that a chain's surveys need, one for each segment that has
/// any. They are planned when the job is, and run before it.
class Surveys {
 public:
  /// `rows` are the rows that the job will take from the chain. `order` lists the views along the
  /// orbit.
  Surveys(const StageChain& chain, Range rows, std::vector<int> order);

  [[nodiscard]] bool empty() const { return readings_.empty(); }

  /// The bytes of the tables that the surveys leave in the chain for the rest of the job.
  [[nodiscard]] Index table_bytes() const { return table_bytes_; }

  /// The least memory in which the surveys can run, besides those tables.
  [[nodiscard]] MemoryUse least(const StageChain& chain, const Queue& queue) const;

  /// `resident` includes table_bytes(). Throws InputError if a budget is too small.
  void plan(const StageChain& chain, const Queues& queues, const Budgets& budgets,
            MemoryUse resident);

  /// Completes the row programs of the chain, or of a copy of it. Returns the time spans of the
  /// steps.
  std::vector<Timeline::Span> run(StageChain& chain, const Queues& queues,
                                  const Progress& progress) const;

  /// The rows and views that the surveys of one segment read together.
  struct Reading {
    std::size_t segment;
    Range rows;
    Index views;
    bool finds_errors;
    Index working_bytes;
    Plan plan{};
  };

 private:
  std::vector<int> order_;
  std::vector<Reading> readings_;
  Index table_bytes_ = 0;
};

}  // namespace conebeam
