#pragma once

#include <map>
#include <mutex>

#include "breathing/motion_search.hpp"
#include "fbp/fdk_task.hpp"

namespace conebeam::breathing {

/// Motion-compensated FDK on the output's grid, with one output for each phase.
///
/// The views are sorted into narrow phase bins. Each bin's part of FDK is warped to the tissue's
/// mean place and added to the reference (Li et al., Phys. Med. Biol. 51, 253, 2006), which
/// therefore has the noise and the sampling of the whole scan. The reference is then warped to each
/// phase. Both warps read from beyond a slab, so each slab is reconstructed with a margin on all
/// sides.
class PhaseTask final : public Task {
 public:
  /// `problem` is posed on the output's grid, and its surveys must have run. The model must outlive
  /// the task. Throws InputError if the margin reaches the source.
  PhaseTask(const FdkProblem& problem, const Grid& grid, const BreathingModel& model,
            std::span<const double> signal, std::vector<Output> phases);

  [[nodiscard]] Region region_of(Range slab) const override;
  [[nodiscard]] TileShape shape_for(Index slab) const override;
  [[nodiscard]] Needs needs(const Queue& queue) const override;
  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override;

  /// The name of the back-projection kernel that a queue has used.
  [[nodiscard]] std::string kernel_of(const Queue& queue) const;

 private:
  class Compensator;

  /// For a slab of the output, these two give the slices of `wide_` in which the parts of FDK are
  /// needed, and the slices in which the reference is needed.
  [[nodiscard]] Range summed_for(Range slab) const {
    return {slab.begin, slab.end + 4 * margin_[2]};
  }
  [[nodiscard]] Range reference_for(Range slab) const {
    return {slab.begin + margin_[2], slab.end + 3 * margin_[2]};
  }
  [[nodiscard]] Index summed_slices(Index slab) const { return summed_for({0, slab}).size(); }
  [[nodiscard]] Index reference_slices(Index slab) const { return reference_for({0, slab}).size(); }

  Grid grid_;
  const BreathingModel& model_;
  Size3 margin_;  ///< How far one warp reaches along each axis, in voxels.
  Grid wide_;     ///< The output's grid with two margins on every side.
  SortedProblem sorted_;
  FdkTask plain_;  ///< Plain FDK on the wide grid, which gives the rows and the memory needed.
  std::vector<float> heights_;
  mutable std::mutex mutex_;
  mutable std::map<const Queue*, std::string> kernels_;
};

}  // namespace conebeam::breathing
