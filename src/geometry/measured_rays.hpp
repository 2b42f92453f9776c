#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "conebeam/orbit.hpp"
#include "geometry/angles.hpp"
#include "geometry/placements.hpp"

namespace conebeam {

/// A gap of this many degrees or more ends an arc. A narrower one is a hole within an arc.
inline constexpr double wide_gap = 20;

/// Which rays of its central plane a scan measured. A ray (β, s) leaves the source at the angle β,
/// in degrees, and passes the axis at the signed distance s, in mm. The ray that runs the other way
/// along the same line is (β + 180° − 2 asin(s / R), −s), where R is the source's distance.
///
/// The measured rays are a union of bands, one for each position of the detector. A band holds the
/// distances between the detector's edges, at all angles except those in a few gaps.
class MeasuredRays {
 public:
  struct Band {
    DetectorPlacement placement;
    /// The distance from the axis of each detector edge that lies inside the field. An edge that
    /// bounds the field has no rays of interest beyond it, so its distance is infinite.
    std::array<double, 2> edges{HUGE_VAL, HUGE_VAL};
    double period = 360;         ///< 180 if opposite views measure the same rays.
    std::vector<double> angles;  ///< The angles of the placement's views.
    Sampling sampling;

    [[nodiscard]] bool reaches(double distance) const {
      return -distance < edges[0] && distance < edges[1];
    }
    [[nodiscard]] bool has(double angle, double distance) const;
  };

  /// The geometry's rows must lie along the source's motion. The orbit's coverage need not be set.
  MeasuredRays(const Geometry& upright, const Orbit& orbit);

  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

  /// The source angle of the conjugate ray, which runs the other way along the same line. In
  /// laminography there is no such ray. The two sides of a row then replace each other, so the
  /// angle is returned unchanged.
  [[nodiscard]] double opposite(double angle, double distance) const;

  /// Whether a ray's line was measured, in either direction.
  [[nodiscard]] bool has_line(double angle, double distance) const;

  /// Whether some edge of the detector lies inside the field.
  [[nodiscard]] bool displaced() const;

  /// The radius that the detector sees on both sides of the axis, in all positions in which the
  /// axis crosses it. It is not positive if the axis never crosses the detector.
  [[nodiscard]] double inner_radius() const { return inner_radius_; }

  /// The radius at which the detector's outer edges pass.
  [[nodiscard]] double outer_radius() const { return outer_radius_; }

  /// The largest radius within which no run of missing lines exceeds `widest_gap`. It lies between
  /// the inner and the outer radius.
  [[nodiscard]] double field_radius() const { return field_radius_; }

  /// The longest run of lines within the field that no view covers, in degrees.
  [[nodiscard]] double missing() const { return missing_; }

  /// How far, in degrees, the ends of arcs must go on for their lines to overlap by a step.
  [[nodiscard]] double arc_extension() const { return arc_extension_; }

 private:
  void sample_bands();
  void measure_field(double resolution);
  [[nodiscard]] std::vector<double> test_distances(double margin) const;
  [[nodiscard]] double longest_hole(double distance, double margin, double steps,
                                    double least_gap) const;

  std::vector<Band> bands_;
  bool parallel_;
  bool laminography_;
  double source_axis_;
  double inner_radius_ = HUGE_VAL;
  double outer_radius_ = HUGE_VAL;
  double field_radius_ = 0;
  double missing_ = 0;
  double arc_extension_ = 0;
};

}  // namespace conebeam
