#pragma once

// Fits one volume to another to a fraction of a voxel, starting from a pose that is nearly right.

#include "stitch/zones.hpp"

namespace conebeam::stitching {

/// A fitted pose, with measures of how well each of its four components is determined.
struct Fit {
  Pose pose = Pose::Zero();
  std::optional<IntensityScaling> scaling;
  /// The standard errors in voxels. One is infinite if the volumes share no edges that determine
  /// it.
  Eigen::Array4d error = Eigen::Array4d::Constant(std::numeric_limits<double>::infinity());
  /// The correlation of the strongest edges: near 1 if they match, and near 0 if they are
  /// unrelated.
  Eigen::Array4d edge_correlation = Eigen::Array4d::Zero();
  /// Whether the volumes, apart from their dim ends, differ by little more than their noise.
  bool leaves_only_noise = false;
  std::optional<Zones::Seam> seam;

  Size3 bin{};  ///< The size in voxels of the cells on which the fit was made.
  /// Voxels of the fixed volume at strong, matching edges, spread over the slice.
  std::vector<Eigen::Vector3d> landmarks;
};

enum class AlongZ { free, held };

/// Fits the pose and the intensity scaling on the whole overlap, binned.
Fit fit_overlap(const Pair& pair, const Pose& start, AlongZ z, const Lanes& lanes);

/// Improves the pose on ever finer blocks about the landmarks, down to single voxels.
void refine_at_landmarks(const Pair& pair, Fit& fit, AlongZ z, const Lanes& lanes);

}  // namespace conebeam::stitching
