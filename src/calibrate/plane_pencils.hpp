#pragma once

#include <array>
#include <vector>

#include "calibrate/radon_table.hpp"
#include "conebeam/calibration.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::calibration {

/// A sample of a scan's views from all over its arc, in pairs. Each pair is compared on a pencil of
/// planes, which all hold the line between its two sources and are spread over the field's height.
class PlanePencils {
 public:
  /// The difference and the sum of the values that the two views of a pair give for one plane. Both
  /// are NaN if either view does not measure the plane.
  struct Reading {
    float difference = 0;
    float sum = 0;
  };

  /// Whether a detector has enough rows and columns, once it is binned.
  static bool has_enough_pixels(Detector size);

  /// The scan's geometry must be nearly right.
  PlanePencils(const Scan& scan, const CalibrationLimits& limits);

  [[nodiscard]] Detector detector() const { return geometry_.detector(); }
  [[nodiscard]] double bin() const { return double(bin_); }
  [[nodiscard]] Index view_count() const { return geometry_.view_count(); }
  [[nodiscard]] Index size() const { return std::ssize(pairs_); }
  [[nodiscard]] std::array<Index, 2> views_of(Index pencil) const { return pairs_[pencil]; }

  /// The poses of the views after the axis is moved by `move`, in the scan's columns and in
  /// degrees, and the source is raised along the axis by `rise` binned rows.
  [[nodiscard]] std::vector<View> posed(AxisPosition move, double rise) const;

  /// One reading for each plane of a pencil, from the lowest up.
  [[nodiscard]] std::vector<Reading> read(Index pencil, const std::vector<View>& poses) const;

 private:
  PlanePencils(const Scan& sample, Index bin, const CalibrationLimits& limits);

  void choose_pairs();

  Geometry geometry_;
  Orbit orbit_;
  Index bin_;
  std::vector<RadonTable> tables_;
  std::vector<std::array<Index, 2>> pairs_;
};

}  // namespace conebeam::calibration
