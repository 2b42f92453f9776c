#pragma once

// Every device's filter corrects and weights a row as it loads the row. That mathematics is written
// once, in the common subset of C++, CUDA and OpenCL C, and these macros cover the differences.
// OpenCL has no templates, so there `Real` is float and `Row` is a plain MeasuredRow struct.

#ifdef __OPENCL_VERSION__
typedef float Real;
#define CONEBEAM_HOST_DEVICE
#define CONEBEAM_ANY_REAL
#define CONEBEAM_ANY_ROW
#define CONEBEAM_TABLE __global const float*
#define CONEBEAM_SIGNAL SIGNAL Real*
#define CONEBEAM_BEGIN_NAMESPACE
#define CONEBEAM_END_NAMESPACE
#else
#include <cmath>

#include "device/host_device.hpp"

/// Starts a function that works in float or double.
#define CONEBEAM_ANY_REAL \
  template <class Real>   \
  CONEBEAM_HOST_DEVICE inline
/// Starts a function that takes any MeasuredRow.
#define CONEBEAM_ANY_ROW                                \
  template <class Row, class Real = typename Row::Real> \
  CONEBEAM_HOST_DEVICE inline
#define CONEBEAM_TABLE const float*
/// A pointer into the row that is about to be filtered.
#define CONEBEAM_SIGNAL Real*
#define CONEBEAM_BEGIN_NAMESPACE namespace conebeam {
#define CONEBEAM_END_NAMESPACE }

namespace conebeam {
using std::atan2, std::ceil, std::exp, std::fabs, std::floor, std::fmax, std::fmin, std::log,
    std::pow, std::sin, std::sqrt;
}  // namespace conebeam
#endif
