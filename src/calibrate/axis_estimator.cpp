#include "calibrate/axis_estimator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibrate/direction.hpp"
#include "calibrate/plane_fit.hpp"
#include "calibrate/plane_integrals.hpp"
#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"

namespace conebeam {
namespace calibration {
namespace {

/// An axis that is off by less than a pixel softens edges a little, and leaves the values right.
Severity severity_of(double columns) { return columns > 1 ? Severity::doubt : Severity::warning; }

/// Returns how far a tilt in degrees moves the axis in the outermost rows, in columns.
double tilt_displacement(double tilt, Detector detector) {
  return detector.middle_row() * std::tan(radians(std::abs(tilt)));
}

/// Systematic errors do not show in the spread of the data, so no tilt is taken to be more accurate
/// than this, in degrees.
constexpr double least_tilt_error = 0.01;

/// The standard error of a tilt from opposite rays, with allowances for rays that cross each other
/// instead of coinciding. The allowances are set so that the reported errors are about as large as
/// the true errors on simulated scans.
double tilt_error_of(const AxisFit& fit, const Orbit& orbit) {
  // A helix sees each feature from only some sides, as a short scan does.
  const bool all_round = orbit.arc >= 360 && orbit.path != OrbitPath::helix;
  if (all_round) return std::hypot(2.5 * fit.error.tilt, least_tilt_error);
  // A rod that leans towards the source is magnified more at one end, and so looks tilted.
  const double height = orbit.field_height - std::abs(orbit.feed) * orbit.turns;
  const double cone = orbit.source_axis > 0 ? degrees(height / orbit.source_axis) : 0;
  const double shared = 2 * least_tilt_error + std::min(0.003 * cone, 0.06);
  return std::hypot(fit.error.tilt, fit.bias.tilt, shared);
}

/// The inverse-variance weighted mean of two estimates. If the estimates are further apart than
/// their errors explain, the error of the mean is scaled up by the Birge ratio.
Estimate weighted_mean(Estimate a, Estimate b) {
  const double spread = std::hypot(a.error, b.error);
  const double birge_ratio = std::max(std::abs(a.value - b.value) / spread, 1.0);
  return {std::lerp(a.value, b.value, std::pow(a.error / spread, 2)),
          birge_ratio * a.error * b.error / spread};
}

std::vector<Diagnostic> warnings_about(const AxisFit& fit, const Orbit& stated, Detector detector) {
  if (fit.failure) {
    return {
        {fmt::format("the axis was not found, and stays at column {:.2f} and {:.2f} degrees: {}",
                     stated.axis_column, stated.axis_tilt + 0.0, *fit.failure),
         "find it with 'conebeam sweep', and give --axis-column", Severity::doubt}};
  }
  std::vector<Diagnostic> warnings;
  const auto warn = [&](const std::string& what, Severity severity) {
    warnings.push_back(
        {what,
         "check the axis with 'conebeam sweep', and give --rotate 90 if it lies along the rows",
         severity});
  };
  const auto [column_error, tilt_error] = fit.error;
  if (fit.ambiguous) {
    warn("opposite rays match nearly as well about another column", Severity::doubt);
  }
  if (column_error > doubtful_column) {
    warn(fmt::format("the data settle the axis's column only to {:.1f} pixels", 2 * column_error),
         severity_of(2 * column_error));
  }
  if (tilt_error > doubtful_tilt) {
    warn(fmt::format("the data settle the axis's tilt only to {:.1f} degrees", 2 * tilt_error),
         severity_of(tilt_displacement(2 * tilt_error, detector)));
  }
  if (fit.missed_tilt) {
    warnings.push_back(
        {fmt::format(
             "the axis's tilt was not found within {} degrees either way, and stays at {:.2f}",
             widest_tilt, stated.axis_tilt + 0.0),
         "give --axis-tilt", severity_of(tilt_displacement(*fit.missed_tilt, detector))});
  }
  return warnings;
}

}  // namespace

AxisEstimator::AxisEstimator(Scan scan, const CalibrationLimits& limits)
    : scan_(std::move(scan)), orbit_(analyse_orbit(scan_.geometry)), limits_(limits) {
  if (orbit_.sideways) {
    throw InputError("the rotation axis runs along the rows of the images, so it has no column");
  }
}

OppositeRays& AxisEstimator::rays() {
  if (!rays_) run_within(limits_, [&] { rays_.emplace(scan_, limits_); });
  return *rays_;
}

bool AxisEstimator::sees_features() { return !obstacle_to_axis(orbit_) && rays().show_features(); }

AxisFit AxisEstimator::fit_to_rays(bool column, bool tilt) {
  if (auto obstacle = obstacle_to_axis(orbit_)) return {std::move(obstacle)};
  const std::pair sought{column, tilt && scan_.geometry.detector().rows >= fewest_rows_for_tilt};
  if (!ray_fits_.contains(sought)) {
    run_within(limits_, [&] {
      ray_fits_[sought] = match_opposite_rays(rays(), sought.first, sought.second);
    });
  }
  return ray_fits_.at(sought);
}

AxisFit AxisEstimator::refined_by_planes(AxisFit fit, bool moves_column) {
  Estimate tilt{fit.axis.tilt, tilt_error_of(fit, orbit_)};
  const double least_column_error = 0.02 * rays().bin();
  Estimate column{fit.axis.column,
                  std::hypot(fit.error.column, fit.bias.column, least_column_error)};

  Scan scan = scan_;
  if (rays().reversed()) scan.geometry = with_reversed_rotation(scan.geometry);
  std::optional<PlaneFit> planes;
  // On an offset detector, no view covers the whole width of a plane through the object.
  if (orbit_.coverage != Coverage::offset && compares_planes(scan.geometry, orbit_)) {
    run_within(limits_, [&] { planes = fit_axis_to_planes(scan, fit.axis, limits_); });
  }
  if (planes) {
    Estimate by_planes{planes->tilt.value, std::hypot(planes->tilt.error, least_tilt_error)};
    const double likely_tilt = weighted_mean(tilt, by_planes).value;
    column.value += (likely_tilt - fit.axis.tilt) * fit.column_per_degree;
    if (const auto own = planes->column) {
      // Beam hardening biases the column from the planes by more than its standard error, so that
      // error is doubled. It does not bias the column from opposite rays.
      if (moves_column) column = weighted_mean(column, {own->value, 2 * own->error});
      by_planes.value += (column.value - own->value) * planes->tilt_per_column;
    }
    tilt = weighted_mean(tilt, by_planes);
  }
  fit.axis.tilt = tilt.value;
  fit.error.tilt = tilt.error;
  if (moves_column) {
    fit.axis.column = column.value;
    fit.error.column = column.error;
  }
  return fit;
}

AxisFit AxisEstimator::fit(bool column, bool tilt) {
  AxisFit fit = fit_to_rays(column, tilt);
  const bool has_tilt = tilt && scan_.geometry.detector().rows >= fewest_rows_for_tilt &&
                        !fit.failure && !fit.missed_tilt;
  if (!has_tilt) return fit;
  // Over a whole turn, opposite rays determine the column. They are enough for the tilt too, if
  // their estimate is precise or confirms the stated tilt.
  const bool whole_turn = rays().whole_turn();
  const bool confirmed = std::abs(fit.axis.tilt - orbit_.axis_tilt) < 2 * least_tilt_error;
  if (whole_turn && (confirmed || fit.error.tilt < least_tilt_error)) {
    fit.error.tilt = tilt_error_of(fit, orbit_);
    return fit;
  }
  const std::pair sought{column, tilt};
  if (!refined_fits_.contains(sought))
    refined_fits_[sought] = refined_by_planes(std::move(fit), column && !whole_turn);
  return refined_fits_.at(sought);
}

FoundDirection AxisEstimator::find_direction() {
  if (auto obstacle = obstacle_to_direction(orbit_)) return {.obstacle = std::move(*obstacle)};
  const auto compare = [&](const AxisFit& given, const AxisFit& reversed) {
    FoundDirection found;
    run_within(limits_, [&] { found = compare_directions(rays(), given, reversed); });
    return found;
  };
  // Over a whole turn both senses give much the same axis, so one fit can confirm the given sense.
  // The fit must be close, because in the wrong sense an oval shell still matches partly, about a
  // false axis.
  constexpr double close_match = 0.8;
  const AxisFit given = fit_to_rays(true, true);
  if (rays().whole_turn() && given.precise() && given.similarity > close_match) {
    if (FoundDirection found = compare(given, given); found.reversed == false) return found;
  }
  auto given_fits = std::exchange(ray_fits_, {});
  rays().reverse();
  const AxisFit reversed = fit_to_rays(true, true);
  rays().reverse();

  FoundDirection found = compare(given, reversed);
  if (found.reversed == true) {
    rays().reverse();
  } else {
    ray_fits_ = std::move(given_fits);
  }
  return found;
}

FoundAxis AxisEstimator::find_axis(bool column, bool tilt) {
  const Detector detector = scan_.geometry.detector();
  const bool seeks_tilt = tilt && detector.rows >= fewest_rows_for_tilt;
  FoundAxis found;
  if (column || seeks_tilt) {
    const AxisFit best = fit(column, seeks_tilt);
    found.warnings = warnings_about(best, orbit_, detector);
    if (column && !best.failure) found.column = best.axis.column;
    if (seeks_tilt && !best.failure && !best.missed_tilt) found.tilt = best.axis.tilt;
  }
  if (tilt && !seeks_tilt) {
    found.warnings.push_back(
        {fmt::format("the axis's tilt was not sought: that takes {} rows or more",
                     fewest_rows_for_tilt),
         "give --axis-tilt a number if the axis is tilted"});
  }
  return found;
}

}  // namespace calibration

FoundAxis find_axis(const Scan& scan, const AxisSearch& search) {
  return calibration::AxisEstimator(scan, search.limits).find_axis(search.column, search.tilt);
}

FoundDirection find_direction(const Scan& scan, const CalibrationLimits& limits) {
  return calibration::AxisEstimator(scan, limits).find_direction();
}

}  // namespace conebeam
