#pragma once

#include <span>

#include "motion/twist.hpp"

namespace conebeam::motion {

/// How to treat the evidence about a shift along the rays. Such a shift shows only in a view's
/// magnification, which a coarse model gets slightly wrong.
struct DepthEvidence {
  double trust = 0;  ///< The weight of that evidence, from 0 to 1.
  /// The detector is displaced, so that a magnification looks much like a shift along its rows.
  bool one_sided = false;
  /// The scan is short, so most views have no opposite view. A wrong shift along the rays can then
  /// pass for a smoother path.
  bool unopposed = false;
};

/// The Gauss-Newton step for the twists of all views, with a penalty that keeps them smooth in time
/// but allows sudden movements. One view hardly shows a shift along its rays or a rotation out of
/// its plane, so the penalty lets its neighbours constrain those.
Twists pose_step(std::span<const NormalEquations> views, const Twists& twists, double lever,
                 DepthEvidence depth);

}  // namespace conebeam::motion
