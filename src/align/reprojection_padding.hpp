#pragma once

#include <span>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"

namespace conebeam::alignment {

/// The padding that a reprojection needs around the views and the field, for an object that is
/// taller or wider than the detector.
struct ReprojectionPadding {
  ReprojectionPadding(const Geometry& geometry, bool truncated);

  /// The bytes of the arrays that a Reprojection of this many views holds.
  [[nodiscard]] Index bytes(Index views) const;

  /// The same poses, with padded detectors.
  [[nodiscard]] Geometry padded_geometry(const Geometry& geometry) const;

  /// Repeats the edges of a view into a padded one, and fades them out along its rows.
  void pad(std::span<const float> view, float* out) const;

  Detector measured;
  Detector padded;
  Index left = 0;  ///< The number of padded columns before the measured ones.
  Index top = 0;   ///< The number of padded rows above the measured ones.
  Grid grid;
  /// The rows at either end whose rays pass through voxels that other views do not see.
  double unsure_rows = 0;
  std::vector<float> taper;  ///< A weight for each padded column.
};

}  // namespace conebeam::alignment
