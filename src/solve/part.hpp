#pragma once

#include "device/queue.hpp"

namespace conebeam {

/// What one call of a device's projector J is given: a Projection or, if there are several members,
/// a batch of one that is_2d().
struct Part : Projection {
  Index members = 1;
  Index member_stride = 0;  ///< The floats from one member's views to the next one's.

  /// views += J volume, by the queue's planar pair if the part is planar.
  void project(Queue& queue, const float* volume, float* pixels) const {
    if (const auto slices = planar()) return queue.project_planar(*slices, volume, pixels);
    queue.project(*this, volume, pixels);
  }

  /// volume += Jᵀ views, likewise.
  void project_back(Queue& queue, const float* pixels, float* volume) const {
    if (const auto slices = planar()) return queue.project_back_planar(*slices, pixels, volume);
    queue.project_back(*this, pixels, volume);
  }

  [[nodiscard]] std::optional<PlanarProjection> planar() const {
    return members > 1 ? as_batch(*this, members, member_stride) : as_planar(*this);
  }
};

}  // namespace conebeam
