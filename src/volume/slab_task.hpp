#pragma once

#include <functional>
#include <optional>

#include "conebeam/processor.hpp"
#include "run/planner.hpp"

namespace conebeam {

/// What an operation needs in order to work on one slab of slices.
struct SlabNeeds {
  Index halo = 0;          ///< The slices that a slab needs on either side.
  double effort = 1;       ///< The cost of one voxel, relative to that of a mean filter.
  bool convolves = false;  ///< The work calls Queue::convolve().
  /// How many temporary arrays the work allocates, each the size of a slab with its halo.
  int scratch = 0;
  Index most_slices = max_image_side - 1;  ///< The most slices in one slab.
  std::optional<Range> slices;             ///< The slices to work on, if not all.
};

/// One slab of each volume, in the memory of the queue that is to work on it.
struct Slab {
  Queue& queue;
  Layers layers;
  std::vector<const float*> inputs;           ///< Each holds the slices `layers.held`.
  std::vector<float*> outputs;                ///< Each holds the slices `layers.wanted`.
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
