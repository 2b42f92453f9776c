#pragma once

// MBIR's kernels for each ray and each voxel. mbir.cpp has the formulae.

#include <cmath>

#include "solve/neighbours.hpp"
#include "solve/noise_kernels.hpp"

namespace conebeam::kernels {

/// out = out / (the ray's variance + floor)
struct WeighRays {
  Integrals measured;
  RayNoise noise;
  float floor;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    out[e.at] /= noise.variance(measured, e.x, e.y, e.at) + floor;
  }
};

/// Turns a subset's projections into weighted errors, and sums the errors' squares.
struct WeighErrors {
  float* projected;
  const float* measured;  ///< Starts at the subset's first view, within the whole scan.
  const float* weights;   ///< Laid out like `measured`.
  Index skipped;          ///< The pixels skipped between two views of the subset.
  float floor;            ///< The model error that the weights add to each variance.
  float bias;             ///< A measured value's bias, per unit of its variance.
  float scale;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const Index ray = e.at + e.z * skipped;
    const float error = projected[e.at] - measured[ray];
    projected[e.at] = scale * (weights[ray] * (error - bias * floor) + bias);
    return double(error) * error;
  }
};

/// Blurs along one axis with the 9-tap binomial filter, whose standard deviation is √2 voxels.
struct Blur {
  Neighbours grid;
  int axis;
  const float* x;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float taps[]{1, 8, 28, 56, 70, 56, 28, 8, 1};
    const int place = axis == 0 ? e.x : axis == 1 ? e.y : e.z;
    const int last = grid.size[axis] - 1 - place;
    float sum = 0;
    for (int k = -4; k <= 4; ++k) {
      sum += taps[k + 4] * x[e.at + (k < -place ? -place
                                     : k > last ? last
                                                : k) *
                                        grid.strides[axis]];
    }
    out[e.at] = sum / 256;
  }
};

/// x = sum / weight, wherever a ray passes.
struct Divide {
  float* x;
  const float* weights;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    x[e.at] = weights[e.at] > 0 ? x[e.at] / weights[e.at] : 0;
  }
};

/// The prior λ Σ √(δ² + |∇x|²), with forward differences for ∇.
struct SmoothedVariation {
  Neighbours grid;
  float inverse_delta;
  float lambda_over_delta;

  struct Surrogate {
    float slope;
    float curvature;
  };

  /// The separable quadratic surrogate that touches the prior at x and lies above it (Huber's
  /// curvature).
  [[nodiscard]] CONEBEAM_HOST_DEVICE Surrogate at(const float* x, Element e) const {
    const int place[]{e.x, e.y, e.z};
    Index up[3];
    for (int a = 0; a < 3; ++a) up[a] = place[a] + 1 < grid.size[a] ? grid.strides[a] : 0;
    const auto flatness = [&](const float* voxel, int along, Index step) {
      float square = 1;
      for (int a = 0; a < 3; ++a) {
        const float d =
            (voxel[a == along ? step : up[a]] - *voxel) * grid.scales[a] * inverse_delta;
        square += d * d;
      }
      return 1 / std::sqrt(square);
    };
    const float* voxel = x + e.at;
    const float own = flatness(voxel, 0, up[0]);
    Surrogate sum{};
    for (int a = 0; a < 3; ++a) {
      const Index down = place[a] > 0 ? grid.strides[a] : 0;
      const float lower = flatness(voxel - down, a, down);
      const float scale = grid.size[a] > 1 ? grid.scales[a] * grid.scales[a] : 0;
      sum.slope += scale * (own * (*voxel - voxel[up[a]]) + lower * (*voxel - voxel[-down]));
      sum.curvature += 2 * scale * (own + lower);
    }
    return {lambda_over_delta * sum.slope, lambda_over_delta * sum.curvature};
  }
};

/// One step of relaxed OS-LALM. `zeta` holds the subset's gradient at x, and receives the next x.
struct LalmStep {
  const float* x;
  const float* diagonal;
  float* zeta;
  float* g;
  float* h;
  SmoothedVariation prior;
  float g_rate;  ///< How far g moves towards ζ.
  float h_rate;
  float rho;
  float least_rho;  ///< The denominator is at least this times the diagonal.
  float floor;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const Index k = e.at;
    const float d = diagonal[k];
    const float mean = g[k] += g_rate * (zeta[k] - g[k]);
    const float split = h[k] += h_rate * (d * x[k] - zeta[k] - h[k]);
    const auto [slope, curvature] = prior.at(x, e);
    const float rise = rho * (d * x[k] - split) + (1 - rho) * mean + slope;
    const float denominator = at_least(rho * d + curvature, least_rho * d);
    zeta[k] = at_least(denominator > 0 ? x[k] - rise / denominator : x[k], floor);
  }
};

using mbir_list = KernelList<WeighRays, WeighErrors, Blur, Divide, LalmStep>;

}  // namespace conebeam::kernels
