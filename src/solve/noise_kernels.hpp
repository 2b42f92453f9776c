#pragma once

// Kernels that measure a scan's noise, model each ray's variance, and average over the object.

#include <cmath>
#include <cstdint>

#include "device/arithmetic_kernels.hpp"

namespace conebeam::kernels {

/// Line integrals as [view][row][column].
struct Integrals {
  const float* y;
  int columns;
  int rows;

  /// The mean of a pixel and its eight neighbours, which hardly depends on its own noise.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float level(int column, int row, Index at) const {
    const Index across[]{column > 0 ? -1 : 0, 0, column + 1 < columns ? 1 : 0};
    const Index down[]{row > 0 ? -columns : 0, 0, row + 1 < rows ? columns : 0};
    float sum = 0;
    for (const Index i : down) {
      for (const Index j : across) sum += y[at + i + j];
    }
    return sum / 9;
  }
};

/// The variance of a line integral p, as open(column) · exp(slope · p). For Poisson noise the slope
/// is 1, and `open` is one over the open beam's count.
struct RayNoise {
  static constexpr int bins = 16;

  float open[bins];  ///< At the middles of equal runs of columns.
  float slope;
  float top;  ///< The largest p for which the model holds.

  [[nodiscard]] CONEBEAM_HOST_DEVICE float variance(const Integrals& of, int column, int row,
                                                    Index at) const {
    const float place = (float(column) + 0.5F) * float(bins) / float(of.columns) - 0.5F;
    const float within = place < bins - 1 ? at_least(place, 0) : bins - 1;
    const int left = within < bins - 1 ? int(within) : bins - 2;
    const float level = at_least(of.level(column, row, at), 0);
    return (open[left] + (within - float(left)) * (open[left + 1] - open[left])) *
           std::exp(slope * (level < top ? level : top));
  }
};

/// One sample of a scan's noise. Its differences are scaled to preserve white noise's deviation.
struct NoiseSample {
  float column;
  float level;
  float differences[2];  ///< Between pixels that are one apart, and two apart.
};

/// Samples a lattice of pixels in one view. Each difference is of second order along the columns
/// and the rows, and of first order towards the next view, so that very little of the object is
/// left in it (after Immerkær, Fast noise variance estimation, 1996).
struct SampleNoise {
  Integrals view;
  Index next_view;  ///< The offset to the next view, or 0 if there is none.
  int reach[2];     ///< The longest lag for which there is room, along columns and along rows.
  int strides[2];
  NoiseSample* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int column = reach[0] + e.x * strides[0];
    const int row = reach[1] + e.y * strides[1];
    const Index at = Index{row} * view.columns + column;
    out[e.at] = {
        float(column), view.level(column, row, at), {difference(at, 1), difference(at, 2)}};
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float difference(Index at, int lag) const {
    const Index across = lag < reach[0] ? lag : reach[0];
    const Index down = Index{lag < reach[1] ? lag : reach[1]} * view.columns;
    const auto second = [](Index step, Index middle, const auto& value) {
      return step == 0 ? value(middle)
                       : (value(middle - step) - 2 * value(middle) + value(middle + step)) *
                             0.408'248F;  // 1 / √6
    };
    const auto change = [&](Index k) {
      return next_view == 0 ? view.y[k] : (view.y[k + next_view] - view.y[k]) * 0.707'107F;
    };
    return std::fabs(second(down, at, [&](Index k) { return second(across, k, change); }));
  }
};

/// Sums |y| times the rays' lengths.
struct SumAlongRays {
  const float* y;
  const float* lengths;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    return double(std::fabs(y[e.at])) * lengths[e.at];
  }
};

/// Fills a subset's rays with noise of random sign and of variance own + added, where `own` is the
/// ray's variance. If `floor` is positive, each value is then divided by own + floor.
struct SimulateNoise {
  Integrals measured;  ///< Starts at the subset's first view, within the whole scan.
  Index skipped;       ///< The pixels skipped between two views of the subset.
  RayNoise noise;
  float added;
  float floor;  ///< 0 for unweighted noise.
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float own = noise.variance(measured, e.x, e.y, e.at + e.z * skipped);
    std::uint64_t bits = std::uint64_t(e.at + 1) * 0x9E37'79B9'7F4A'7C15U;
    bits = (bits ^ bits >> 31) * 0xBF58'476D'1CE4'E5B9U;
    const float deviation = std::sqrt(own + added) / (floor > 0 ? own + floor : 1);
    out[e.at] = bits >> 63 == 0 ? deviation : -deviation;
  }
};

/// Evenly spaced slices of a volume. An element's z counts those slices.
struct SampledSlices {
  const float* volume;
  Index slice_voxels;
  float spacing;  ///< In slices. It is at least 1.

  [[nodiscard]] CONEBEAM_HOST_DEVICE const float* at(Element e) const {
    return volume + (e.at + (Index((float(e.z) + 0.5F) * spacing) - e.z) * slice_voxels);
  }
};

/// Writes the soft object mask out = min(|x| / typical, 1), and sums it.
struct MarkObject {
  SampledSlices x;
  float inverse_typical;
  float* out;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const float share = std::fabs(*x.at(e)) * inverse_typical;
    return out[e.at] = share < 1 ? share : 1;
  }
};

/// Clears the object mask where x is below `least`, and sums the remaining mask.
struct KeepWhere {
  SampledSlices x;
  float least;
  float* object;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    if (*x.at(e) < least) object[e.at] = 0;
    return object[e.at];
  }
};

/// Sums (x − before)² over the object mask, and then sets before = x. A null `before` counts as 0.
struct SumSquares {
  SampledSlices x;
  const float* object;
  float* before;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const double change = *x.at(e) - (before != nullptr ? before[e.at] : 0);
    if (before != nullptr) before[e.at] = *x.at(e);
    return object[e.at] * change * change;
  }
};

/// Sums the mean absolute difference to the next voxels along x and y, over the object mask.
struct SumSteps {
  SampledSlices x;
  const float* object;
  int width;
  int height;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const float* voxel = x.at(e);
    return 0.5F * object[e.at] *
           (std::fabs(voxel[e.x + 1 < width ? 1 : 0] - *voxel) +
            std::fabs(voxel[e.y + 1 < height ? width : 0] - *voxel));
  }
};

using noise_list = KernelList<SampleNoise, SumAlongRays, SimulateNoise, MarkObject, KeepWhere,
                              SumSquares, SumSteps>;

}  // namespace conebeam::kernels
