#pragma once

// The element kernels of SIRT, SART, CGLS and TV.

#include <cmath>

#include "device/arithmetic_kernels.hpp"
#include "solve/neighbours.hpp"

namespace conebeam::kernels {

/// out = max(out, x)
struct KeepMaximum {
  float* out;
  const float* x;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    out[e.at] = at_least(x[e.at], out[e.at]);
  }
};

/// Turns a subset's projections into residuals per mm of ray, and sums the residuals' squares.
struct ResidualPerLength {
  float* projected;
  const float* measured;  ///< Starts at the subset's first view, within the whole scan.
  const float* lengths;   ///< Laid out like `measured`.
  Index skipped;          ///< The pixels skipped between two views of the subset.
  float shortest;         ///< Keeps rays that graze the grid from amplifying noise.

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const Index ray = e.at + e.z * skipped;
    const float residual = measured[ray] - projected[e.at];
    projected[e.at] = residual / at_least(lengths[ray], shortest);
    return double(residual) * residual;
  }
};

/// x = max(x + relaxation · sum / weight, floor), wherever a ray passes.
struct AddMean {
  float* x;
  const float* sums;
  const float* weights;
  float relaxation;
  float floor;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float mean = weights[e.at] > 0 ? sums[e.at] / weights[e.at] : 0;
    x[e.at] = at_least(x[e.at] + relaxation * mean, floor);
  }
};

/// 1 for a voxel that is positive or would rise, and 0 for the rest.
struct MarkFree {
  float* marks;
  const float* x;
  const float* descent;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    marks[e.at] = x[e.at] > 0 || descent[e.at] > 0 ? 1 : 0;
  }
};

/// out = out · x
struct Multiply {
  float* out;
  const float* x;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { out[e.at] *= x[e.at]; }
};

/// s = s / weight, wherever a ray passes. Sums s² / weight.
struct Precondition {
  float* s;
  const float* weights;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const float before = s[e.at];
    s[e.at] = weights[e.at] > 0 ? before / weights[e.at] : 0;
    return double(before) * s[e.at];
  }
};

/// Sums the products of pixels that lie `lag` apart in a row. The result is about their sum of
/// squares if they vary slowly, and about 0 for noise.
struct Correlate {
  const float* x;
  int lag;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    return e.x >= lag ? double(x[e.at]) * x[e.at - lag] : 0;
  }
};

/// The dual variable p of total variation: a vector for each voxel, dual to the forward differences
/// ∇.
struct DualField {
  float* parts[3];  ///< Each stays 0 in the last plane of its axis.
  Neighbours grid;
};

/// out = max(x + weight · div p, floor)
struct AddDivergence {
  float* out;
  const float* x;
  DualField p;
  float weight;
  float floor;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int place[]{e.x, e.y, e.z};
    float divergence = 0;
    for (int a = 0; a < 3; ++a) {
      const float before = place[a] > 0 ? p.parts[a][e.at - p.grid.strides[a]] : 0;
      divergence += p.grid.scales[a] * (p.parts[a][e.at] - before);
    }
    out[e.at] = at_least(x[e.at] + weight * divergence, floor);
  }
};

/// p += rate · ∇x, followed by a projection onto |p| ≤ 1.
struct AddGradient {
  DualField p;
  const float* x;
  float rate;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int place[]{e.x, e.y, e.z};
    float moved[3];
    float square = 0;
    for (int a = 0; a < 3; ++a) {
      const float next = x[place[a] + 1 < p.grid.size[a] ? e.at + p.grid.strides[a] : e.at];
      moved[a] = p.parts[a][e.at] + rate * p.grid.scales[a] * (next - x[e.at]);
      square += moved[a] * moved[a];
    }
    const float cut = 1 / std::sqrt(at_least(square, 1));
    for (int a = 0; a < 3; ++a) p.parts[a][e.at] = cut * moved[a];
  }
};

using solver_list = KernelList<KeepMaximum, ResidualPerLength, AddMean, MarkFree, Multiply,
                               Precondition, Correlate, AddDivergence, AddGradient>;

}  // namespace conebeam::kernels
