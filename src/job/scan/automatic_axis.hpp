#pragma once

#include "calibrate/axis_estimator.hpp"
#include "conebeam/open.hpp"

namespace conebeam::job {

/// Why a column or a tilt is sought.
enum class SearchReason {
  none,      ///< It is not sought, because the user gave it or did not ask.
  asked,     ///< It is "auto", or a scanner's format needs it. Any value that is found is used.
  unstated,  ///< --auto seeks it, and the only alternative is a default.
  check,     ///< --auto checks the value that a scanner's files state.
};

struct AxisSearchReasons {
  SearchReason column = SearchReason::none;
  SearchReason tilt = SearchReason::none;
};

/// Finds the axis under --auto, which accepts only what the views clearly show. A value that the
/// views do not support is left out, with a note in `info`. Unless a value was asked for, a doubt
/// arises only for an object whose axis is neither stated nor found.
FoundAxis find_supported_axis(calibration::AxisEstimator& estimator, const Geometry& geometry,
                              AxisSearchReasons reasons, ScanInfo& info);

}  // namespace conebeam::job
