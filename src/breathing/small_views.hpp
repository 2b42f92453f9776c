#pragma once

#include "align/view_stack.hpp"
#include "run/task.hpp"
#include "views/bad_pixels.hpp"

namespace conebeam::breathing {

/// The number of pixels across the field of view that is enough to follow breathing.
inline constexpr double small_view_width = 128;

/// Runs a scan's views through a stage chain on the device, and bins them to about
/// `small_view_width`. The results are upright, flat and corrected, whatever the scan.
class SmallViewsTask final : public Task {
 public:
  /// The chain must outlive the task, and must have been surveyed before the task is run.
  SmallViewsTask(const StageChain& chain, const Orbit& orbit);

  [[nodiscard]] Region region_of(Range slab) const override { return {slab, stored_rows_}; }
  [[nodiscard]] Needs needs(const Queue& queue) const override;
  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override;

  /// The geometry of the small views.
  [[nodiscard]] Geometry geometry() const;

  /// Allocates the small views, which a run of the task then fills.
  [[nodiscard]] alignment::ViewStack allocate(BadPixelCount& bad_pixels);

 private:
  class Reducer;

  const StageChain& chain_;
  Detector whole_;
  Detector bin_;
  Detector small_;
  Range stored_rows_;
  BadPixelCount* bad_pixels_ = nullptr;
};

}  // namespace conebeam::breathing
