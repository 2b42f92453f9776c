#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// How often a scan measures the rays of its central plane. This decides FDK's weights.
enum class Coverage {
  full,     ///< A whole turn: every ray twice.
  offset,   ///< A whole turn with a displaced detector: the middle twice, the rest once.
  partial,  ///< A short scan, of half a turn or more: some rays twice, the rest once.
  limited,  ///< Less than half a turn: some rays never.
};

/// "full scan", "offset detector", "short scan" or "limited angle".
std::string to_string(Coverage coverage);

/// The shape of the source's path. This decides FDK's filter and its back-projection.
enum class OrbitPath {
  circle,        ///< The rays are perpendicular to the axis.
  helix,         ///< The source and the detector also travel steadily along the axis.
  laminography,  ///< The source moves on a circle, but the rays are oblique to the axis.
};

/// "circle", "helix" or "laminography".
std::string to_string(OrbitPath path);

/// The widest gap that FDK tolerates among the directions of the rays through a point, in degrees.
inline constexpr double widest_gap = 15;

/// The circle that best fits a geometry, and what the scan covers. Means are taken over the views.
struct Orbit {
  Vec3 axis;                   ///< A unit vector, whose largest component is positive.
  Vec3 center;                 ///< Where the axis meets the source's plane.
  double source_axis = 0;      ///< The mean distance in mm, or 0 for a parallel beam.
  double source_detector = 0;  ///< The mean distance in mm, or 0 for a parallel beam.
  /// The mean column at which the axis crosses the middle row. If the detector is `sideways`, it is
  /// the mean row at which the axis crosses the middle column.
  double axis_column = 0;
  double axis_tilt = 0;  ///< The mean tilt in degrees, as in CircularOrbit.

  std::vector<double> angles;  ///< The source's angle about the axis in each view, in [0, 360).
  double start = 0;            ///< The angle that follows the largest gap.
  double span = 0;             ///< The angle from `start` round to the last view before that gap.
  double arc = 0;              ///< `span` plus one step; 360 for a whole turn.
  Coverage coverage = Coverage::full;
  bool displaced = false;  ///< The detector reaches much further on one side of the axis.

  /// The distance from the axis, in mm, that every view covers on each side. The second value is
  /// for the side towards which the angles grow.
  std::array<double, 2> reach{};
  double overlap = 0;  ///< The radius in mm that all rows cover on both sides of the axis.

  Vec3 field_center;  ///< The centre of the field of view, which is a cylinder about the axis.
  double field_radius = 0;  ///< In mm.
  double field_height = 0;  ///< In mm, on the axis.
  double resolution = 0;    ///< A pixel's width at the axis, in mm.

  bool sideways = false;  ///< The source moves along the columns of the image, not along its rows.
  /// The largest angle, in degrees, between the source's motion and the rows of the image (or its
  /// columns, if `sideways`).
  double roll = 0;

  std::vector<Diagnostic> warnings;    ///< Why FDK's result will be imperfect.
  std::optional<std::string> refusal;  ///< Why FDK cannot reconstruct this orbit at all.

  /// For a helix, the fields above are those of its circle halfway along, but the field of view is
  /// as long as the scan.
  OrbitPath path = OrbitPath::circle;
  /// A helix's travel along `axis` in one turn, in mm. Its sign follows the order of the views.
  double feed = 0;
  double pitch = 0;         ///< The feed divided by the detector's height at the axis.
  double turns = 0;         ///< The number of turns from a helix's first view to its last.
  double laminography = 0;  ///< The angle between the central ray and the source's plane.
  bool alternates = false;  ///< Some views are displaced to one side, and some to the other.
};

/// Fits an orbit to a geometry. Throws InputError if the views are too few, or too alike, to define
/// an axis.
Orbit analyse_orbit(const Geometry& geometry);

/// Works like analyse_orbit(), but treats a helix as its circle, with a field of view as long as
/// all that the helix sees.
Orbit unwound_orbit(const Geometry& geometry);

}  // namespace conebeam
