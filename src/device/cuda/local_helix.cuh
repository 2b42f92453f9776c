#pragma once

#include <algorithm>
#include <array>
#include <numbers>

#include "device/cuda/local_view.cuh"
#include "device/helical_tiles.hpp"

namespace conebeam::cuda {

/// A HelicalView moved, in double, to the middle of a block's tile.
struct LocalHelix {
  LocalForm depth, across, height;
  float turn;

  /// The weights of a run of voxels along z. The first voxel is at (dx, dy, dz) from the tile's
  /// middle.
  template <int count>
  __device__ std::array<float, count> weights(const HelicalWindow& window, float dx, float dy,
                                              float dz) const {
    constexpr float negligible = 1e-9F;
    if (fabsf(depth.z) + fabsf(across.z) < negligible) {
      return weights_along_axis<count>(window, dx, dy, dz);
    }
    std::array<float, count> all;
#pragma unroll
    for (int k = 0; k < count; ++k) {
      const auto at = [&](const LocalForm& form) { return fmaf(form.z, dz + k, form(dx, dy)); };
      all[k] = helical_weight(&window, turn, at(depth), at(across), at(height));
    }
    return all;
  }

  /// The same weights, for a grid whose z is the helix's axis. This is helical_weight() with its
  /// loops interchanged. All the voxels of a run have the same distances and redundant views, so
  /// those are found once.
  template <int count>
  __device__ std::array<float, count> weights_along_axis(const HelicalWindow& window, float dx,
                                                         float dy, float dz) const {
    constexpr float nearest = 0.01F;
    const float inward = fmaxf(depth(dx, dy), nearest);
    const float sideways = across(dx, dy);
    const float length = sqrtf(inward * inward + sideways * sideways);
    const float distance = window.curved ? length : inward;
    const float first = fmaf(height.z, dz, height(dx, dy));

    std::array<float, count> own{};
    if (!add_windows(own, window, turn, first, distance, {0, 0})) return own;
    std::array sums = own;
    add_windows(sums, window, turn, first, distance, {-INFINITY, -1});
    add_windows(sums, window, turn, first, distance, {1, INFINITY});
    if (window.opposite) {
      const float cosine = inward / length;
      const float later = 0.5F - atan2f(sideways, inward) / std::numbers::pi_v<float>;
      const float rest = fmaxf(2 * cosine - length, nearest);
      add_windows(sums, window, turn + later, first - later * window.feed,
                  window.curved ? rest : rest * cosine, {-INFINITY, INFINITY}, length / rest);
    }
    const float factor = window.opposite ? inward : 1;
#pragma unroll
    for (int k = 0; k < count; ++k) own[k] *= factor * reciprocal(fmaxf(sums[k], 1e-30F));
    return own;
  }

  /// False only if every voxel of the tile has the weight zero.
  template <class Tile>
  __device__ bool sees(const HelicalWindow& window) const {
    const auto spread = [](const LocalForm& form) {
      return CentredInterval{form.constant, 0.5F * (fabsf(form.x) * (Tile::width - 1) +
                                                    fabsf(form.y) * (Tile::height - 1) +
                                                    fabsf(form.z) * (Tile::depth - 1))};
    };
    return meets_window(&window, spread(depth), spread(across), spread(height));
  }

  /// Adds to each voxel of a run the terms of sum_over_turns() for a range of whole turns, times
  /// `share`. Returns whether any of those views sees the run.
  template <std::size_t count>
  __device__ bool add_windows(std::array<float, count>& sums, const HelicalWindow& window,
                              float at_turn, float first_height, float distance, float2 turns,
                              float share = 1) const {
    const float q = place_in_window(&window, first_height, distance);
    const float step = height.z / (distance * window.half);
    const float last_q = fmaf(step, count - 1, q);
    const float fall = window.feed / (distance * window.half);
    const float first = ceilf(std::max({(fminf(q, last_q) - 1) / fall, -at_turn, turns.x}));
    const float last = std::min({(fmaxf(q, last_q) + 1) / fall, window.turns - at_turn, turns.y});
#pragma unroll 1
    for (float n = first; n <= last; ++n) {
#pragma unroll
      for (int k = 0; k < int(count); ++k) {
        sums[k] += share * helical_window(&window, at_turn + n, fmaf(step, k, q - n * fall));
      }
    }
    return first <= last;
  }
};

__device__ inline LocalHelix localise(const HelicalView& view, Vec3 middle) {
  const auto local = [&](const LinearForm& form) {
    const auto [x, y, z] = form.gradient;
    return LocalForm{float(x), float(y), float(z), float(form(middle))};
  };
  return {local(view.depth), local(view.across), local(view.height), float(view.turn)};
}

}  // namespace conebeam::cuda
