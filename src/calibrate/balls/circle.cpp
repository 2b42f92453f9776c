// Fits a circular orbit to balls whose positions are unknown.

#include <fmt/format.h>

#include <algorithm>

#include "calibrate/balls/fits.hpp"
#include "calibrate/balls/labelling.hpp"
#include "conebeam/error.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam::balls {
namespace {

struct ParameterRule {
  const char* name;
  const char* description;
  /// The largest standard error with which the parameter counts as determined, in
  /// OrbitModel::units().
  double widest_error;
  /// Whether the parameter is seldom wrong, and so stays nominal unless the data show that it is.
  bool needs_proof;
};

constexpr std::array<ParameterRule, orbit_size> parameter_rules{{
    {"axis_column", "the axis column", 1, false},
    {"central_row", "the central row", 5, false},
    {"source_detector", "the distance from the source to the detector", 0.01, false},
    {"axis_tilt", "the axis tilt", 0.2, false},
    {"detector_slant", "the detector's slant", 0.3, true},
    {"detector_lean", "the detector's lean", 0.3, true},
    {"step", "the angular step", 0.002, true},
}};

enum class ParameterStatus { fitted, undetermined, as_nominal };

struct OrbitFit {
  std::array<ParameterStatus, orbit_size> statuses{};
  Eigen::VectorXd errors;
};

/// Fits all parameters, and then resets to its nominal value, one at a time, each parameter that
/// the data do not determine. Those with `needs_proof` are reset first, since they often make the
/// others uncertain.
OrbitFit fit_orbit_parameters(Bundle& bundle) {
  const Eigen::VectorXd units = bundle.orbit.units();
  Eigen::VectorXd widths = units;
  for (int i = 0; i < orbit_size; ++i) widths[i] *= 100 * parameter_rules[i].widest_error;
  // The lean gets a narrower prior. Where the data do not determine it, it would otherwise wander
  // and take the balls with it.
  widths[lean] = 2 * units[lean];
  OrbitFit orbit_fit;
  for (bool changed = true; changed;) {
    orbit_fit.errors = adjust(bundle, widths, 0.01, 4);
    changed = false;
    for (const int i : std::array<int, orbit_size>{lean, slant, stretch, distance, row_shift, roll,
                                                   column_shift}) {
      const double error = orbit_fit.errors[i];
      const double value = std::abs(bundle.orbit.parameters[i]);
      const bool is_sure = error < parameter_rules[i].widest_error * units[i];
      const bool is_off = value > 4 * error && value > 0.05;
      if (orbit_fit.statuses[i] != ParameterStatus::fitted || is_off) continue;
      if (is_sure && !parameter_rules[i].needs_proof) continue;
      orbit_fit.statuses[i] = is_sure ? ParameterStatus::as_nominal : ParameterStatus::undetermined;
      widths[i] = 1e-7;
      changed = true;
      break;
    }
  }
  for (int i = 0; i < orbit_size; ++i) {
    if (orbit_fit.statuses[i] != ParameterStatus::fitted) bundle.orbit.parameters[i] = 0;
  }
  return orbit_fit;
}

/// The orbit's parameters for the first view, as the options of the same names would give them.
std::vector<OrbitParameter> parameters_of(const OrbitModel& model, const Geometry& geometry,
                                          const OrbitFit& orbit_fit) {
  const Orbit orbit = unwound_orbit(geometry);
  const View& view = geometry.views().front();
  const Vec3 inward = -RotatingFrame(view, {orbit.axis, orbit.center}).outward;
  // Both angles are positive if the pixels with higher indices lie further from the source.
  const auto angle_along = [&](Vec3 step) {
    const Vec3 level = cross(orbit.axis, inward);
    const bool is_level = std::abs(dot(step, level)) > std::abs(dot(step, orbit.axis));
    const Vec3 along = is_level ? level : orbit.axis;
    return -std::copysign(1.0, dot(step, along)) * degrees(std::asin(dot(view.normal(), along)));
  };
  const std::array values{orbit.axis_column,
                          project(view.matrix(), orbit.center).y(),
                          dot(view.ray(0, 0), view.normal()) / dot(inward, view.normal()),
                          orbit.axis_tilt,
                          angle_along(view.column_step),
                          angle_along(view.row_step),
                          model.step(model.parameters)};
  Eigen::VectorXd errors = orbit_fit.errors.cwiseQuotient(model.units());
  errors[distance] *= orbit.source_detector;
  errors[stretch] *= std::abs(values[stretch]);
  std::vector<OrbitParameter> parameters{{"source_axis", orbit.source_axis}};
  for (int i = 0; i < orbit_size; ++i) {
    parameters.push_back({parameter_rules[i].name, values[i]});
    if (orbit_fit.statuses[i] == ParameterStatus::fitted) parameters.back().error = errors[i];
  }
  return parameters;
}

void report_nominal_parameters(const OrbitFit& orbit_fit, BallCalibration& result) {
  const auto note = [&](ParameterStatus status, const char* start) {
    std::vector<const char*> names;
    for (int i = 0; i < orbit_size; ++i) {
      if (orbit_fit.statuses[i] == status) names.push_back(parameter_rules[i].description);
    }
    if (!names.empty())
      result.notes.push_back(fmt::format("{}: {}", start, fmt::join(names, ", ")));
  };
  note(ParameterStatus::as_nominal, "these stay nominal, because the data agree with that");
  note(ParameterStatus::undetermined, "these stay nominal, because the data do not settle them");
  if (orbit_fit.statuses[column_shift] != ParameterStatus::fitted ||
      orbit_fit.statuses[roll] != ParameterStatus::fitted) {
    result.warnings.push_back(
        {"the balls are too few, or too near the axis or each other, to settle where the axis lies",
         "scan balls that are far from the axis, at several heights, through a wide arc",
         Severity::doubt});
  }
}

/// The change of scale about the orbit's centre that gives the balls a known spacing.
Similarity scaling_to(double spacing, const Bundle& bundle) {
  if (bundle.balls.size() < 2) throw InputError("--spacing needs two balls, but one was found");
  const double found = median_spacing(centers_of(bundle.balls));
  if (std::abs(std::log(spacing / found)) > std::log(1.5)) {
    throw InputError(fmt::format(
        "--spacing is {:g} mm, but by the nominal geometry neighbouring balls are {:.4g} mm apart",
        spacing, found));
  }
  Similarity scaling{.scale = spacing / found};
  const Vec3 shift = (1 - scaling.scale) * bundle.orbit.nominal_orbit().center;
  scaling.shift = {shift.x, shift.y, shift.z};
  return scaling;
}

}  // namespace

BallCalibration fit_circle(const BundlesBySense& senses, const BallOptions& options) {
  const bool reversed = senses[1].quality().clearly_beats(senses[0].quality());
  Bundle bundle = senses[reversed ? 1 : 0];
  // False matches are few, and have far larger residuals than the rest.
  const double widest_miss = std::max(8 * bundle.quality().error, 0.5);
  for (Index k = 0; k < std::ssize(bundle.views); ++k) {
    const ProjectionMatrix matrix = bundle.orbit.view(k).matrix();
    ViewMatches& view = bundle.views[k];
    std::erase_if(view.matches, [&](const Match& match) {
      const Pixel miss = match.center - project(matrix, bundle.balls[match.ball].center);
      return std::min(miss.norm(), (miss - view.shift).norm()) > widest_miss;
    });
  }
  const OrbitFit orbit_fit = fit_orbit_parameters(bundle);

  const Similarity scaling = options.spacing ? scaling_to(*options.spacing, bundle) : Similarity{};
  std::vector<View> views = bundle.orbit.geometry().views();
  for (View& view : views) view = scaling(view);
  for (Ball& ball : bundle.balls) ball = {scaling(ball.center), scaling.scale * ball.diameter};
  BallCalibration result = make_ball_calibration({bundle.orbit.detector(), std::move(views)},
                                                 bundle.balls, bundle.views, reversed);
  result.orbit = parameters_of(bundle.orbit, result.geometry, orbit_fit);
  const double source_axis = result.orbit.front().value;
  result.notes.push_back(
      options.spacing
          ? fmt::format(
                "the spacing of {:g} mm between neighbouring balls fixes the scale, and puts "
                "the source {:.6g} mm from the axis",
                *options.spacing, source_axis)
          : fmt::format("the nominal {:.6g} mm from the source to the axis fix the scale, which "
                        "projections cannot show; --spacing takes it from the balls",
                        source_axis));
  report_nominal_parameters(orbit_fit, result);
  if (result.reprojection_error > notable_error) {
    result.warnings.push_back(
        {fmt::format("no circle fits the shadows better than to {:.2f} pixels, so the orbit "
                     "wobbles, the phantom moved, or the images are noisy or distorted",
                     result.reprojection_error),
         "give the balls' positions with --balls, to fit each view by itself",
         severity_of(result.reprojection_error)});
  }
  return result;
}

}  // namespace conebeam::balls
