#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "conebeam/calibration.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::calibration {

/// A sample of a scan's views, binned and smoothed, in which rays are compared with the same rays
/// run the other way. In the source's plane the two are one line; off it they cross at the axis.
///
/// Rays are fixed in the world, so which views measure them is known beforehand. A guess at the
/// axis only moves the places at which those views are read. Columns here are the binned ones.
class OppositeRays {
 public:
  /// One reading of a view, at a place given in binned columns from where the scan's own geometry
  /// shows the centre of the orbit.
  struct Tap {
    int view = 0;
    float weight = 0;
    float right = 0;
    float down = 0;
  };

  /// The first tap reads a ray, and the others its opposite, between two views.
  using Pair = std::array<Tap, 3>;

  /// Evenly spaced rays of one view at one height.
  using Fan = std::vector<Pair>;

  /// Sums over the fan's contrasts: the differences between rays some way apart. Unlike the values
  /// themselves, these are blind to a drifting source, and nearly so to an uneven beam or scatter.
  struct Match {
    double misfit = 0;  ///< Of (contrast − opposite contrast)².
    double energy = 0;  ///< Of contrast² + opposite contrast².
    double count = 0;
    /// If skewed(), the part of the misfit that a change of height explains. What is nearer to one
    /// source lands further out in its view, so that part says nothing sure about the axis.
    double skew = 0;

    [[nodiscard]] double unexplained() const { return std::max(misfit - skew, 0.0); }

    Match& operator+=(const Match& other);
  };

  enum class Heights { all, central };

  OppositeRays(const Scan& scan, const SurveyLimits& limits);

  [[nodiscard]] bool empty() const { return stops_.size() < 2; }
  [[nodiscard]] Detector detector() const { return scan_.geometry.detector(); }

  /// The axis of the scan's own geometry.
  [[nodiscard]] AxisPosition stated() const { return {orbit_.axis_column, orbit_.axis_tilt}; }

  /// The scan's columns in each of these.
  [[nodiscard]] double bin() const { return bin_; }

  /// The height of a row, in columns.
  [[nodiscard]] double aspect() const { return aspect_; }

  /// Fans spread over the views and heights, whose rays are `spacing` columns apart and reach so
  /// many to either side of the axis.
  [[nodiscard]] std::vector<Fan> fans(Index count, double reach, double spacing,
                                      Heights heights) const;

  /// Whether fans far from the source's plane err to one side. Their rays differ from their
  /// opposites by the cone angle, and only over a whole turn does that cancel.
  [[nodiscard]] bool skewed() const;

  /// Drops the rays that would come within `margin` columns or rows of the detector's edge.
  void trim(Fan& fan, AxisPosition axis, double margin) const;

  /// Compares contrasts over `lag` rays, among those that fall on the detector.
  [[nodiscard]] Match match(const Fan& fan, AxisPosition axis, Index lag) const;

 private:
  /// A view of the sample.
  struct Stop {
    double angle = 0;  ///< From the start of the arc.
    Index view = 0;
  };

  class Placement;

  void choose_stops();
  void read_stops(const SurveyLimits& limits);
  [[nodiscard]] Tap tap(Index stop, double weight, double offset, double height) const;
  [[nodiscard]] std::optional<Pair> pair(Index stop, double offset, double height) const;

  /// What places rays in the view of a stop.
  struct Frame {
    ProjectionMatrix matrix;
    Vec3 outward;
    Vec3 tangent;
  };

  Scan scan_;
  Orbit orbit_;
  double bin_;
  double aspect_;
  std::array<double, 2> pivot_{};  ///< The mean column and row of the orbit's centre.
  double step_ = 0;                ///< The scan's usual step, in degrees.
  double widest_gap_ = 0;          ///< That is bridged between stops.
  std::vector<Stop> stops_;        ///< In order of angle.
  std::vector<Frame> frames_;
  std::vector<float> images_;
};

}  // namespace conebeam::calibration
