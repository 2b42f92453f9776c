#pragma once

#include <optional>

#include "conebeam/grid.hpp"
#include "conebeam/scan.hpp"
#include "device/fdk_job.hpp"
#include "fbp/view_derivative.hpp"
#include "fbp/weights.hpp"

namespace conebeam {

/// Filtered back-projection for a helix. The views are resampled onto a HelicalDetector and
/// filtered along its rows. Each voxel then sums them with the weights of helical_weight().
///
/// If lines are used from both of their ends, the views first pass through ViewDerivative. A
/// displaced detector's rows are instead faded out across the strip that is seen twice. Only views
/// that are whole turns apart then share a line, and the plain ramp filter is correct. The plain
/// ramp is also correct for parallel beams.
class HelicalProblem {
 public:
  /// The geometry is that of the views before they are resampled.
  HelicalProblem(const Geometry& upright, const Orbit& orbit, const Grid& grid);

  [[nodiscard]] FieldOfView field_of_view(const Orbit& orbit) const;

  /// Returns a doubt if the pitch has shrunk the field so far that a part of the object is missing
  /// from the grid. If the field has shrunk, this reads a sample of the rows to find out.
  [[nodiscard]] std::optional<Diagnostic> doubt_of_lost_part(const Scan& upright,
                                                             const Orbit& orbit) const;

  /// The weights that are applied before the filter, for FdkWeights.
  [[nodiscard]] RayShare shares() const;

  /// The weights that are applied after the filter, for each voxel and view.
  [[nodiscard]] HelicalWeights voxel_weights(const Geometry& resampled, const Grid& grid) const;

  /// Restricts later results to the voxels within `radius` of the axis.
  void confine(double radius) { reach_ = std::min(reach_, radius); }

  /// The views that some slices need. The range is never empty.
  [[nodiscard]] Range views_of(Range slices) const;

  /// The part of views_of() that belongs to these slices alone. The parts of neighbouring slabs
  /// meet but do not overlap, so that each view's bad pixels are counted once.
  [[nodiscard]] Range own_views(Range slices) const;

  /// How many slices one view sees, at most.
  [[nodiscard]] Index slices_seen() const;

  /// The number of voxel updates for some slices: the pairs of a voxel and a view that sees it.
  /// Each voxel is counted as if it lay on the axis, where it is seen by an average number of
  /// views.
  [[nodiscard]] double updates(Range slices) const;

  [[nodiscard]] const ViewDerivative::Tables* derivative() const {
    return derivative_ ? &*derivative_ : nullptr;
  }

 private:
  /// The first view whose source has reached a height.
  [[nodiscard]] Index view_at(double height) const;

  HelicalField field_;
  HelicalDetector detector_;
  std::optional<ViewDerivative::Tables> derivative_;
  double overlap_;  ///< As in Orbit, but negative if the long side is towards lower angles.
  Size3 size_;
  LinearForm height_;  ///< Helix::height(), from voxel indices.
  double reach_ = 0;   ///< The largest distance of a voxel from the axis, in mm.
};

}  // namespace conebeam
