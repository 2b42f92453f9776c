#include "job/scan/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/orbit.hpp"
#include "job/scan/automatic_axis.hpp"
#include "job/scan/direction.hpp"
#include "job/scan/measure.hpp"
#include "job/scan/questions.hpp"

namespace conebeam::job {
namespace {

AxisSearch axis_search(const Scan& scan, const ScanInfo& info) {
  const ScanOptions& options = info.options;
  // A tilt that was not asked for is sought only if there are enough rows, to avoid a warning.
  const bool tall = scan.geometry.detector().rows >= fewest_rows_for_tilt;
  return {.column = is_auto(options.axis_column) || info.axis_unstated,
          .tilt = is_auto(options.axis_tilt) || (info.axis_unstated && !options.axis_tilt && tall),
          .limits = limits_of(options)};
}

/// Decides why the column and the tilt are sought. Under --auto, whatever the user did not give is
/// sought too.
AxisSearchReasons search_reasons(const Scan& scan, const ScanInfo& info,
                                 const std::optional<ScanFiles>& files) {
  const ScanOptions& options = info.options;
  const bool automatic = options.automatic.value_or(false);
  const bool from_scanner = files && files->location.vendor;
  const ScanOptions& user = from_scanner ? files->location.user : options;
  const auto reason = [&](bool asked, bool given, bool stated) {
    if (asked) return SearchReason::asked;
    if (given || !automatic) return SearchReason::none;
    return stated ? SearchReason::check : SearchReason::unstated;
  };
  const AxisSearch search = axis_search(scan, info);
  return {reason(search.column, user.axis_column.has_value(), from_scanner),
          reason(automatic ? is_auto(options.axis_tilt) : search.tilt, user.axis_tilt.has_value(),
                 from_scanner && options.axis_tilt)};
}

/// The estimator of a scan, which is made when it is first needed.
class LazyEstimator {
 public:
  LazyEstimator(const Scan& scan, const CalibrationLimits& limits) : scan_(scan), limits_(limits) {}

  calibration::AxisEstimator& get() {
    if (!estimator_) estimator_.emplace(scan_, limits_);
    return *estimator_;
  }

  /// Starts again from the scan's geometry, which has changed.
  void reset() { estimator_.reset(); }

 private:
  const Scan& scan_;
  CalibrationLimits limits_;
  std::optional<calibration::AxisEstimator> estimator_;
};

/// Compares the column that was found with those from the scanner's own software. If the search is
/// unsure but agrees with one of them, that column is used, with no tilt.
void compare_with_scanner_axis(FoundAxis& found, const std::vector<double>& hints, ScanInfo& info) {
  if (!found.column) return;
  const auto miss = [&](double hint) { return std::abs(hint - *found.column); };
  const auto nearest = std::ranges::min_element(hints, {}, miss);
  if (nearest == hints.end() || miss(*nearest) > 1) return;
  info.notes.push_back(fmt::format(
      "the views agree with the scanner's software, which put the axis at column {:.2f}",
      *nearest));
  const bool unsure = !doubts_among(found.warnings).empty();
  if (unsure && !info.options.axis_tilt && std::abs(found.tilt.value_or(0)) < 0.3) {
    found = {.column = *nearest};
  }
}

void centre(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files,
            LazyEstimator& estimator) {
  const ScanOptions& options = info.options;
  const AxisSearchReasons reasons = search_reasons(scan, info, files);
  if (reasons.column == SearchReason::none && reasons.tilt == SearchReason::none) return;
  const bool column_asked = reasons.column == SearchReason::asked;
  const bool tilt_asked = reasons.tilt == SearchReason::asked;
  if (!column_asked && !tilt_asked) {
    if (const auto why = why_geometry_stays(scan, info, files)) {
      info.notes.push_back("the axis stays as given: " + *why);
      return;
    }
  }

  FoundAxis found = options.automatic.value_or(false)
                        ? find_supported_axis(estimator.get(), scan.geometry, reasons, info)
                        : estimator.get().find_axis(column_asked, tilt_asked);
  if (files && info.axis_unstated) {
    compare_with_scanner_axis(found, files->images.vendor->axis_hints, info);
  }
  if (!found.column && info.axis_unstated && has_limited_angle(scan.geometry)) {
    found.warnings = {
        {"the files state no axis, and so short an arc holds no opposite rays to find it "
         "by. It stays where it was, and an error in it mostly moves the volume",
         "give --axis-column if it is known"}};
  }
  info.warnings.insert(info.warnings.end(), found.warnings.begin(), found.warnings.end());

  const Orbit orbit = analyse_orbit(scan.geometry);
  const AxisPosition current{orbit.axis_column, orbit.axis_tilt};
  // The values of the options that gave the current geometry. They differ from `current` by what a
  // scanner's wobbling detector or tilted axis adds.
  const double middle = scan.geometry.detector().middle_column();
  AxisPosition axis = files ? AxisPosition{number_of(options.axis_column).value_or(middle),
                                           number_of(options.axis_tilt).value_or(0)}
                            : current;
  std::string note = "the axis was found at";
  if (found.column) {
    axis.column = rounded(axis.column + *found.column - current.column);
    note += fmt::format(" --axis-column {:.3f}", axis.column);
  }
  if (found.tilt) {
    axis.tilt = rounded(axis.tilt + *found.tilt - current.tilt);
    note += fmt::format(" --axis-tilt {:.3f}", axis.tilt);
  }
  ScanOptions settled = options;
  if (column_asked || found.column)
    settled.axis_column = info.settings.options.axis_column = axis.column;
  if (tilt_asked || found.tilt) settled.axis_tilt = info.settings.options.axis_tilt = axis.tilt;
  if (!found.column && !found.tilt) return;
  scan.geometry =
      files ? find_geometry(settled, files->images).geometry : with_axis(scan.geometry, axis);
  info.notes.push_back(note);
}

}  // namespace

void settle_axis(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files) {
  LazyEstimator estimator(scan, limits_of(info.options));
  settle_direction(scan, info, files, [&] { return estimator.get().find_direction(); });
  if (files && files->location.vendor &&
      answer_questions(scan, info, files->location, files->images, axis_search(scan, info))) {
    estimator.reset();
  }
  record_direction(info, files);
  centre(scan, info, files, estimator);
}

}  // namespace conebeam::job
