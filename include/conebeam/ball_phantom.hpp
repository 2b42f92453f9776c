#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/calibration.hpp"
#include "conebeam/execution.hpp"

// Calibrates a scanner's geometry from a scan of a phantom of small dense balls.
// docs/ball-phantoms.md has the method and its limits.

namespace conebeam {

struct Ball {
  Vec3 center;
  double diameter = 0;  ///< In mm, or 0 if it is not known.
};

/// Reads a table with a row for each ball: x, y, z and perhaps a diameter, all in mm.
std::vector<Ball> read_balls(const std::filesystem::path& path);

struct BallOptions {
  /// The known positions of the balls. If they are given, each view gets its own pose. Otherwise a
  /// circular orbit is fitted.
  std::vector<Ball> balls;
  /// The distance between neighbouring balls in mm, which fixes the scale when their positions are
  /// unknown. By default, the nominal distance from the source to the axis fixes the scale.
  std::optional<double> spacing;
  /// Gives the geometry about the nominal axis, and not in the frame of the known `balls`.
  bool scanner_frame = false;
  /// Lets each view's pixels be skewed or stretched, if that fits clearly better. RTK's XML cannot
  /// describe such views.
  bool allow_skew = true;
  CalibrationLimits limits;
  Progress progress;
};

/// One parameter of a circular orbit.
struct OrbitParameter {
  std::string name;  ///< Such as "source_detector", as in the JSON.
  double value = 0;  ///< In mm, pixels or degrees.
  /// The standard error. It is absent if the parameter was not fitted, and has its nominal value.
  std::optional<double> error;
};

struct BallCalibration {
  Geometry geometry;
  std::vector<Ball> balls;            ///< The balls that were used, in the geometry's frame.
  std::vector<OrbitParameter> orbit;  ///< Empty if each view has its own pose.
  Index shadows = 0;                  ///< The number of ball shadows in the fit.
  /// The root mean square distance, in pixels, between the centres of the shadows and the points to
  /// which the geometry projects their balls.
  double reprojection_error = 0;
  /// The reprojection error of each view. It is absent for a view that shows no ball.
  std::vector<std::optional<double>> view_errors;
  /// The error in pixels that noise is expected to leave at points throughout the field of view, in
  /// the least certain view. It is given only if each view has its own pose.
  std::optional<double> field_error;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

/// Finds the balls in every view of a cone-beam scan, and fits a geometry to them. The scan's own
/// geometry is the first guess. Throws InputError if there are no balls, or if they do not
/// determine a geometry. A poor fit is returned with a doubt among its warnings.
BallCalibration calibrate(const Scan& scan, const BallOptions& options = {});

}  // namespace conebeam
