#include "job/scan/automatic_axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace conebeam::job {
namespace {

using calibration::AxisFit;

/// A value must lie this many standard errors from the nominal one to replace it.
constexpr double significance = 3;

/// Returns the least change, in pixels, for which a fit replaces the nominal axis. A fit has small
/// biases that its standard error does not show, so significance alone is not enough. A column is
/// judged in the middle row, and a tilt in the outermost rows.
double least_move(SearchReason reason) { return reason == SearchReason::check ? 0.5 : 0.1; }

bool replaces_column(const AxisFit& fit, const Orbit& nominal, SearchReason reason) {
  if (reason == SearchReason::check && fit.ambiguous) return false;
  const double move = std::abs(fit.axis.column - nominal.axis_column);
  // A default that is likely to be over a pixel out is a worse guess than an unsure fit.
  if (reason == SearchReason::unstated && move > std::max(1.5 * fit.error.column, 1.0)) return true;
  return move > std::max(significance * fit.error.column, least_move(reason));
}

bool replaces_tilt(const AxisFit& fit, const Orbit& nominal, SearchReason reason,
                   Detector detector) {
  if (fit.ambiguous || fit.missed_tilt) return false;
  // On a few rows, noise alone can give a fit of several degrees. An unsure tilt that moves no row
  // by a pixel is not worth that risk.
  const double move =
      detector.middle_row() * std::abs(std::tan(radians(fit.axis.tilt - nominal.axis_tilt)));
  if (fit.error.tilt > calibration::doubtful_tilt && move < 1) return false;
  // The least change of tilt is clamped, whatever the detector's size. No fit is trusted to better
  // than the lower limit, and a tilt beyond the upper limit is always worth applying.
  const double bias = std::clamp(degrees(least_move(reason) / detector.middle_row()), 0.02,
                                 reason == SearchReason::check ? 0.2 : 0.05);
  const double least = std::max(significance * fit.error.tilt, bias);
  return std::abs(fit.axis.tilt - nominal.axis_tilt) > least;
}

/// Whether the tilt is to be taken from the views. If not, a note says why.
bool takes_tilt(calibration::AxisEstimator& estimator, const Orbit& nominal, Detector detector,
                AxisSearchReasons reasons, ScanInfo& info) {
  if (reasons.tilt == SearchReason::none || reasons.tilt == SearchReason::asked) {
    return reasons.tilt == SearchReason::asked;
  }
  std::string why;
  if (detector.rows < fewest_rows_for_tilt) {
    why = fmt::format("finding it takes {} rows or more", fewest_rows_for_tilt);
  } else {
    const AxisFit fit = estimator.fit(reasons.column != SearchReason::none, true);
    if (!fit.failure && replaces_tilt(fit, nominal, reasons.tilt, detector)) return true;
    why = fit.failure || fit.ambiguous || fit.missed_tilt
              ? "the views do not show it"
              : fmt::format("the views show {:.2f}, give or take {:.2f}", fit.axis.tilt,
                            std::max(significance * fit.error.tilt, 0.01));
  }
  info.notes.push_back(
      fmt::format("the axis's tilt stays at {:.2f} degrees: {}", nominal.axis_tilt + 0.0, why));
  return false;
}

}  // namespace

FoundAxis find_supported_axis(calibration::AxisEstimator& estimator, const Geometry& geometry,
                              AxisSearchReasons reasons, ScanInfo& info) {
  const Orbit nominal = analyse_orbit(geometry);
  const bool column = reasons.column != SearchReason::none;
  const bool tilt = takes_tilt(estimator, nominal, geometry.detector(), reasons, info);
  if (!column && !tilt) return {};
  // If the tilt was fitted precisely but is not applied, it is nearly the nominal tilt, so the
  // column that was fitted with it is still valid. Otherwise the column is fitted alone.
  const bool fitted =
      !tilt && reasons.tilt != SearchReason::none && estimator.fit(true, true).precise();
  const AxisFit fit = estimator.fit(column, tilt || fitted);
  FoundAxis found = fitted ? FoundAxis{fit.axis.column} : estimator.find_axis(column, tilt);
  if (reasons.column == SearchReason::asked) return found;

  bool in_doubt = reasons.tilt == SearchReason::asked;
  if (column && fit.failure) {
    // With no object or under half a turn, an error in the axis does little harm.
    in_doubt |= reasons.column == SearchReason::unstated && nominal.coverage != Coverage::limited &&
                estimator.sees_features();
    if (!in_doubt) {
      found.warnings.clear();
      info.notes.push_back(
          fmt::format("the axis stays at column {:.2f}: {}", nominal.axis_column, *fit.failure));
    }
  } else if (column && !replaces_column(fit, nominal, reasons.column)) {
    found.column.reset();
    if (!tilt) found.warnings.clear();
    info.notes.push_back(fmt::format(
        "the axis stays at column {:.2f}: the views show {:.2f}, give or take {:.2f}{}",
        nominal.axis_column, fit.axis.column, std::max(significance * fit.error.column, 0.01),
        fit.ambiguous ? ", but also another" : ""));
  } else if (column) {
    in_doubt |= fit.ambiguous;
  }
  // A value that is unsure, but clearly better than the nominal one, is no reason to refuse.
  for (Diagnostic& warning : found.warnings) {
    if (!in_doubt) warning.severity = Severity::warning;
  }
  return found;
}

}  // namespace conebeam::job
