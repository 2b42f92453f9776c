#pragma once

#include <string>
#include <vector>

#include "conebeam/alignment.hpp"
#include "conebeam/pose.hpp"

// Finds the motion of a rigid object during a scan. docs/motion.md has the method and its limits.

namespace conebeam {

struct FoundMotion {
  /// The object's pose in each view, for with_poses(). The first pose is the rest position. The
  /// list is empty if the object shows no movement, or if `obstacle` is set.
  std::vector<Pose> poses;
  /// The squared difference between the edges of the views and of their reprojection, as a fraction
  /// of what it is for an object at rest.
  double misfit = 1;
  std::string obstacle;  ///< Why the motion could not be measured, or empty if it was.
};

/// Finds the poses of a rigid object with which the views best match the projections of their own
/// reconstruction. The views must be in the order in which they were taken.
FoundMotion find_motion(const Scan& scan, const ShiftSearch& search = {});

}  // namespace conebeam
