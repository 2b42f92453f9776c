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
/// The measured rays are a union of bands, one for each place of the detector. A band has the
/// distances between the detector's edges, at all angles but those of a few gaps.
class MeasuredRays {
 public:
  struct Band {
    DetectorPlacement placement;
    /// The reach of each edge that lies inside the field. The field ends with any other edge, so
    /// nothing lies beyond that, and it counts as infinitely far.
    std::array<double, 2> edges{HUGE_VAL, HUGE_VAL};
    double period = 360;         ///< 180 if opposite views measure the same rays.
    std::vector<double> angles;  ///< Of the placement's views.
    Sampling sampling;

    [[nodiscard]] bool reaches(double distance) const {
      return -distance < edges[0] && distance < edges[1];
    }
    [[nodiscard]] bool has(double angle, double distance) const;
  };

  /// The geometry's rows must lie along the source's motion. The orbit need not be judged yet.
  MeasuredRays(const Geometry& upright, const Orbit& orbit);

  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

  /// The angle of the ray that runs the other way. In laminography no ray does, and the two sides
  /// of a row stand in for each other, so this is then the same angle.
  [[nodiscard]] double opposite(double angle, double distance) const;

  /// Whether a ray's line was measured, in either direction.
  [[nodiscard]] bool has_line(double angle, double distance) const;

  /// Whether some edge of the detector lies inside the field.
  [[nodiscard]] bool displaced() const;

  /// The radius that the detector sees on both sides of the axis, wherever it holds the axis. It is
  /// not positive if it never does.
  [[nodiscard]] double inner_radius() const { return inner_radius_; }

  /// The radius at which the detector's outer edges pass.
  [[nodiscard]] double outer_radius() const { return outer_radius_; }

  /// Between those two, the radius within which no more than `widest_gap` is missing, if any is.
  [[nodiscard]] double field_radius() const { return field_radius_; }

  /// The longest run of lines within the field that no view stands for, in degrees.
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
