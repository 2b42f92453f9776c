#pragma once

#include <cmath>

#include "device/element.hpp"

namespace conebeam::kernels {

struct Fill {
  float* out;
  float value;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { out[e.at] = value; }
};

/// Returns max(value, floor). Unlike std::fmax, this form vectorises and passes a NaN on.
CONEBEAM_HOST_DEVICE inline float at_least(float value, float floor) {
  return value < floor ? floor : value;
}

/// out = max(a x + b y, floor)
struct Combine {
  float* out;
  float a;
  const float* x;
  float b;
  const float* y;
  float floor = -INFINITY;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    out[e.at] = at_least(a * x[e.at] + b * y[e.at], floor);
  }
};

struct Dot {
  const float* x;
  const float* y;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const { return double(x[e.at]) * y[e.at]; }
};

using arithmetic_list = KernelList<Fill, Combine, Dot>;

}  // namespace conebeam::kernels
