#pragma once

#include "device/queue.hpp"

namespace conebeam {

/// The arguments of one call of a device's projector J. It is a Projection or, with several
/// members, a batch of Projections for which is_2d() holds.
struct ProjectorCall : Projection {
  Index members = 1;
  Index member_stride = 0;  ///< The floats from one member's views to the next one's.

  /// views += J volume, by the queue's planar projector if the part is planar.
  void project(Queue& queue, const float* volume, float* pixels) const {
    if (const auto slices = planar()) return queue.project_planar(*slices, volume, pixels);
    queue.project(*this, volume, pixels);
  }

  /// volume += Jᵀ views, by the queue's planar back-projector if the part is planar.
  void project_back(Queue& queue, const float* pixels, float* volume) const {
    if (const auto slices = planar()) return queue.project_back_planar(*slices, pixels, volume);
    queue.project_back(*this, pixels, volume);
  }

  [[nodiscard]] std::optional<PlanarProjection> planar() const {
    return members > 1 ? as_batch(*this, members, member_stride) : as_planar(*this);
  }
};

}  // namespace conebeam
