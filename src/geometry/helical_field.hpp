#pragma once

#include "geometry/field_of_view.hpp"
#include "geometry/helix.hpp"

namespace conebeam {

/// A ray's slope is its height above the fitted helix, divided by its distance from the source. The
/// distance is measured along the ray if the detector is curved, and along the central ray if it is
/// flat, so that the slope is constant along a row. For a parallel beam, all distances are 1 mm.
class HelicalField {
 public:
  /// The geometry's rows lie along the source's motion. The orbit is that of the unwound helix.
  HelicalField(const Geometry& geometry, Helix fitted, const Orbit& orbit);

  /// The greatest feed at which all lines are measured within a radius.
  [[nodiscard]] double greatest_feed(double radius) const;

  /// The greatest radius, up to `widest`, within which all lines are measured at the helix's feed.
  [[nodiscard]] double radius_within(double widest) const;

  /// The interval above and below a point in which all lines are measured, in mm from that point
  /// along the orbit's axis.
  [[nodiscard]] FieldOfView::Heights heights_at(Vec3 point) const;

  /// The turns from the first view that is back-projected to the last.
  [[nodiscard]] double turns() const { return helix.turns.rbegin()[stride] - helix.turns[stride]; }

  Helix helix;
  double low = -HUGE_VAL;  ///< The least slope that every view measures.
  double high = HUGE_VAL;  ///< The greatest slope that every view measures.
  bool curved;
  /// Whether lines are used from both ends. A displaced detector measures most lines from one only.
  bool opposite;
  /// The derivative along the orbit uses the views `stride` and `stride` / 2 before and after each
  /// view. The first and last `stride` views are not back-projected. It is 0 without a derivative.
  Index stride = 0;

 private:
  /// A line through a point, between the two source positions that measure it.
  struct Chord {
    double distance;
    double later;  ///< The turns until the source is at the other end.
    double other_distance;
  };
  [[nodiscard]] Chord chord(double inward, double forward) const;
  [[nodiscard]] bool covers(double radius, double feed) const;

  Vec3 first_inward_;
  Vec3 first_forward_;
};

}  // namespace conebeam
