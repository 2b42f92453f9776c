#pragma once

#include <mutex>
#include <set>

#include "fbp/problem.hpp"
#include "run/task.hpp"
#include "views/bad_pixels.hpp"

namespace conebeam {

/// FDK as a task for the executor. A slab of slices is a sum over the views, and needs only the
/// band of rows onto which it projects. Each batch of views goes through the stages, the ramp
/// filter and the back-projector.
class FdkTask final : public Task {
 public:
  /// The problem must outlive the task, and its surveys must have run before the task does.
  FdkTask(const FdkProblem& problem, Output volume);

  [[nodiscard]] Region region_of(Range slab) const override;
  [[nodiscard]] TileShape shape_for(Index slab) const override;
  [[nodiscard]] Needs needs(const Queue& queue) const override;
  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override;

  [[nodiscard]] const BadPixelCount& bad_pixels() const { return bad_pixels_; }

  /// The back-projectors that a queue has used, joined by "+".
  [[nodiscard]] std::string kernels_of(const Queue& queue) const;

 private:
  class Reconstructor;

  /// The most rows that the filter gets, for any slab of this thickness.
  [[nodiscard]] Index tallest_band(Index slab) const;
  [[nodiscard]] Index preferred_slab(Index multiple) const;

  const FdkProblem& problem_;
  mutable BadPixelCount bad_pixels_;
  mutable std::mutex mutex_;
  mutable std::set<std::pair<const Queue*, std::string>> kernels_;
};

/// Plans and runs a problem as Fdk does, for a caller that poses it once for many arrays of views.
/// The problem's chain must read `views`.
Report run_fdk_problem(FdkProblem problem, const ArrayRef<const float>& views,
                       const ArrayRef<float>& volume, const FdkOptions& options);

}  // namespace conebeam
