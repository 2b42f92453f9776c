#pragma once

#include "geometry/helical_field.hpp"

namespace conebeam {

/// The flat virtual detector on which a helix's views are filtered. It faces the source from across
/// the axis, and has the same pose relative to the source in every view. Its rows are tilted to
/// follow the helix, since filtering along the source's motion lessens cone artefacts (Yan and
/// Leahy, Phys. Med. Biol. 37, 493, 1992).
///
/// A pixel's coordinates are in mm from the central ray: u in the direction of the source's
/// rotation, and v in the direction of its travel along the axis.
struct HelicalDetector {
  HelicalDetector(const Geometry& measured, const HelicalField& field, const Orbit& orbit);

  /// The geometry that has this detector in place of the measured one in every view.
  [[nodiscard]] Geometry poses(const Geometry& measured, const Helix& helix) const;

  [[nodiscard]] double u(double column) const { return first_u + column * column_pitch; }
  [[nodiscard]] double v(double column, double row) const {
    return first_v + row * row_pitch + rise * u(column);
  }

  Detector size;
  double distance;  ///< The distance from the source in mm, or 1 for a parallel beam.
  double column_pitch = 0;
  double row_pitch = 0;
  double rise = 0;  ///< The slope dv / du of the rows.
  double first_u = 0;
  double first_v = 0;
};

}  // namespace conebeam
