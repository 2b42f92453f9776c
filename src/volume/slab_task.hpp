#pragma once

#include <functional>
#include <optional>

#include "conebeam/processor.hpp"
#include "run/planner.hpp"

namespace conebeam {

struct SlabNeeds {
  Index halo = 0;          ///< The slices that a slab needs on either side.
  double effort = 1;       ///< Of one voxel, beside that of a mean's.
  bool convolves = false;  ///< The work calls Queue::convolve().
  int scratch = 0;         ///< The arrays of a slab and its halo that it allocates besides.
  Index most_slices = max_image_side - 1;  ///< In one slab.
  std::optional<Range> slices;             ///< Those that are wanted, if not all.
};

/// One slab of each volume, in the memory of the queue that is to work on it.
struct Slab {
  Queue& queue;
  Layers layers;
  std::vector<const float*> inputs;           ///< From `layers.held`.
  std::vector<float*> outputs;                ///< From `layers.wanted`.
  const std::function<void(double)>& report;  ///< As in WorkerContext.
};

using SlabWork = std::function<void(const Slab&)>;

/// Work on volumes of one size, in which each slice depends only on those near it.
class SlabTask final : public Task {
 public:
  /// The volumes, the needs and the work must outlive it.
  SlabTask(std::span<const VolumeSource* const> sources,
           std::span<const VolumeTarget* const> targets, const SlabNeeds& needs,
           const SlabWork& work);

  [[nodiscard]] Region region_of(Range slab) const override;
  [[nodiscard]] TileShape shape_for(Index slab) const override;
  [[nodiscard]] Needs needs(const Queue& queue) const override;
  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override;

 private:
  class SlabWorker;

  Size3 size_;
  const SlabNeeds& needs_;
  const SlabWork& work_;
};

}  // namespace conebeam
