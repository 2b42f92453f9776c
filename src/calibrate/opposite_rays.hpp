#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "conebeam/calibration.hpp"
#include "conebeam/orbit.hpp"
#include "geometry/helix.hpp"

namespace conebeam::calibration {

/// A sample of a scan's views, binned and smoothed, in which each ray is compared with its opposite
/// (or conjugate) ray. The ray at source angle β and fan angle γ has its opposite at β + 180° − 2γ
/// and −γ. In the source's plane the two run along one line. Off that plane, they cross where they
/// pass the axis.
///
/// On a helix the two sources are half a feed apart along the axis. The line that joins them (a
/// PI-line) is measured from both ends, and so takes the place of the source's plane.
///
/// Laminography has no opposite rays. But the mean of a whole turn of views is the view of an
/// object that is round about the axis, so there a ray's partner is its mirror image in that mean.
///
/// Rays are fixed in the world, so the views that measure them are known beforehand. A trial axis
/// only moves the positions at which those views are sampled. All columns here are binned columns.
class OppositeRays {
 public:
  /// Where a ray meets one of the sampled views. `right` and `down` are in columns, from the point
  /// at which the scan's own geometry shows the centre of the orbit.
  struct RaySample {
    int view = 0;
    float weight = 0;
    float right = 0;
    float down = 0;
  };

  /// The first sample reads a ray. The other two interpolate its opposite between two views.
  using RayPair = std::array<RaySample, 3>;

  /// Evenly spaced rays of one view at one height.
  using Fan = std::vector<RayPair>;

  /// Sums over a fan's contrasts, which are the differences between rays a fixed distance apart.
  /// Unlike the values themselves, contrasts do not change with a drifting source, and hardly
  /// change with an uneven beam or scatter.
  struct Match {
    double misfit = 0;  ///< Σ (contrast − opposite contrast)²
    double energy = 0;  ///< Σ contrast² + opposite contrast²
    double count = 0;
    /// If has_cone_bias(), this is the part of the misfit that a vertical shift would remove. A
    /// feature that is nearer to one of the two sources is magnified more in that view, which
    /// shifts it vertically wherever the axis is. So this part is no evidence against a trial axis.
    double vertical_misfit = 0;
    /// How much larger the misfit would be if each ray were compared with the two views of its
    /// opposite one at a time. Interpolating between the views averages their noise, and so lowers
    /// the misfit by this amount.
    double blend_gain = 0;

    [[nodiscard]] double unexplained() const { return std::max(misfit - vertical_misfit, 0.0); }

    Match& operator+=(const Match& other);
  };

  enum class Heights { all, central };

  /// Whether a ray needs an opposite in the current sense of rotation, or in both senses.
  enum class Senses { current, both };

  /// How to lay out fans that cover the columns on both sides of an axis.
  struct Spacing {
    double reach = 0;  ///< The fan's extent to either side of the axis, in columns.
    double step = 0;   ///< The distance between rays, in columns.
    Index lag = 0;     ///< The number of rays that a contrast spans.

    /// The number of fans that hold about this many rays in all.
    [[nodiscard]] Index fans_for(Index rays) const {
      return rays / std::max<Index>(Index(2 * reach / step), 32);
    }
  };

  OppositeRays(const Scan& scan, const CalibrationLimits& limits);

  [[nodiscard]] bool empty() const { return views_.size() < 2; }
  [[nodiscard]] Detector detector() const { return scan_.geometry.detector(); }

  /// The axis of the scan's own geometry.
  [[nodiscard]] AxisPosition stated() const { return {orbit_.axis_column, orbit_.axis_tilt}; }

  /// How many of the scan's columns make one binned column.
  [[nodiscard]] double bin() const { return bin_; }

  /// The height of a row, in columns.
  [[nodiscard]] double aspect() const { return aspect_; }

  /// How far the source's plane lies below the middle row, in columns.
  [[nodiscard]] double depth_of_source_plane() const {
    return (pivot_[1] - detector().middle_row()) * aspect_;
  }

  /// These two convert an axis between the scan's columns and the binned ones.
  [[nodiscard]] AxisPosition in_bins(AxisPosition axis) const;
  [[nodiscard]] AxisPosition in_columns(AxisPosition axis) const;

  [[nodiscard]] Spacing spacing_about(double column) const;

  /// Fans spread over the views and heights, whose rays are `spacing` columns apart and extend
  /// `reach` columns to either side of the axis.
  [[nodiscard]] std::vector<Fan> fans(Index count, double reach, double spacing, Heights heights,
                                      Senses senses = Senses::current) const;

  /// Numbers the groups of fans that share views, and so share errors. The fans of one view get the
  /// same number as the fans whose opposites lie in that view.
  [[nodiscard]] int group_of(const Fan& fan) const;

  /// Divides the rows into `bands` equal bands, and returns the band in which a fan lies.
  [[nodiscard]] Index band_of(const Fan& fan, Index bands) const;

  /// Reverses the sense of rotation that all later calls assume.
  void reverse() { sense_ = -sense_; }

  [[nodiscard]] bool reversed() const { return sense_ < 0; }

  /// Whether neighbouring views have contrasts in common, which noise alone does not.
  [[nodiscard]] bool show_features() const;

  /// Whether the views go all round one circle.
  [[nodiscard]] bool whole_turn() const { return orbit_.arc >= 360 && !helical(); }

  /// Whether rays are compared with their mirror images in the mean view, as for laminography.
  [[nodiscard]] bool mirrored() const { return orbit_.path == OrbitPath::laminography; }

  /// Whether a ray and its opposite share too few rows to show a tilt. A ray that misses the rows
  /// then reads the nearest one.
  [[nodiscard]] bool too_few_rows() const;

  /// Whether fans far from the source's plane would bias the axis. Their rays differ from their
  /// opposites by the cone angle, and the error from that cancels only over a whole turn.
  [[nodiscard]] bool has_cone_bias() const;

  /// Subtracts from each pixel its mean over the views in which its ray has an opposite. The object
  /// contributes the same to that mean for a ray and its opposite, so the two still match. But
  /// whatever is fixed to the detector, such as a collimator's shadow, is removed.
  void remove_steady_pattern();
  void restore_steady_pattern();

  /// Drops the rays that would come within `margin` columns or rows of the detector's edge.
  void trim(Fan& fan, AxisPosition axis, double margin) const;

  /// Compares contrasts over `lag` rays, among those that fall on the detector.
  [[nodiscard]] Match match(const Fan& fan, AxisPosition axis, Index lag) const;

 private:
  struct SampledView {
    double angle = 0;  ///< In degrees from the start of the arc.
    Index index = 0;   ///< The view's number in the scan.
    View pose;         ///< On a helix, it is moved along the axis into the plane of `orbit_`.
    ProjectionMatrix matrix;
    double level = 0;  ///< The view's true height above that plane.
    Vec3 outward;      ///< This and `tangent` are those of the view's RotatingFrame.
    Vec3 tangent;
  };

  class Interpolator;

  [[nodiscard]] bool helical() const { return helix_.has_value(); }

  /// The views that can have opposite rays, in order.
  [[nodiscard]] std::vector<SampledView> views_of_arc() const;
  [[nodiscard]] std::vector<SampledView> views_of_helix(const CalibrationLimits& limits) const;

  void choose_views(const CalibrationLimits& limits);
  void read_images(const Geometry& circle, const CalibrationLimits& limits);
  void keep_mean_view();

  /// The offset in mm from the axis of the ray that lies this many columns from it.
  [[nodiscard]] double offset_at(double columns) const;

  /// The angle from a view to the one that holds the opposite of its ray at an offset.
  [[nodiscard]] double angle_to_opposite(double offset, int sense) const;

  /// How much higher the later of two opposite sources is, for the rays through the axis.
  [[nodiscard]] double rise() const;

  /// How far a tilt moves the axis between the binned middle row and the scan's middle row, in the
  /// scan's columns.
  [[nodiscard]] double offset_of_middle(double tilt) const;

  /// These two take a view's place in `views_`, and a ray by its offset from the axis and its
  /// height above the field's centre, both in mm. For a pair on a helix, the height is as it would
  /// be if the PI-line lay in the source's plane.
  [[nodiscard]] RaySample locate(Index view, double weight, double offset, double height) const;
  [[nodiscard]] std::optional<RayPair> pair(Index view, double offset, double height,
                                            int sense) const;

  Scan scan_;
  std::optional<Helix> helix_;
  Orbit orbit_;  ///< For a helix, this is the circular orbit at its middle.
  double bin_;
  double aspect_;
  /// The height of the last rows, which fill no bin, in the scan's columns.
  double dropped_height_;
  int sense_ = 1;                   ///< It is −1 if the scan is taken to turn against its angles.
  std::array<double, 2> pivot_{};   ///< The mean column and row of the orbit's centre.
  double step_ = 0;                 ///< The scan's usual step, in degrees.
  double widest_gap_ = 0;           ///< Rays are not interpolated across a wider gap between views.
  std::vector<SampledView> views_;  ///< In order of angle.
  std::vector<float> images_;
  std::vector<float> steady_;  ///< The pattern that has been subtracted from each image.
};

}  // namespace conebeam::calibration
