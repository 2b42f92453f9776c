#include "io/scanners/detector_radius.hpp"

#include <fmt/format.h>

#include <cmath>

#include "geometry/curved.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

bool agree_within(double share, double a, double b) { return std::abs(a - b) <= share * b; }

Geometry with_radius(const FoundGeometry& found, double radius) {
  std::vector<View> views = found.geometry.views();
  if (found.geometry.curved()) {
    for (const View& view : views) {
      if (agree_within(1e-4, radius, view.curve.radius)) continue;
      throw InputError(fmt::format("{:.6g} mm contradicts the radius of {:.6g} mm that {} states",
                                   radius, view.curve.radius,
                                   found.format ? "the --geometry file" : "the scanner's file"));
    }
    return found.geometry;
  }
  if (radius != 0 && found.assumed_lengths == AssumedLengths::detector_distance) {
    throw InputError("matrices do not say how far away the detector is; give --pixel, which does");
  }
  for (View& view : views) view.curve = {radius};
  return {found.geometry.detector(), std::move(views)};
}

/// Reports a radius that centres the detector on neither the source nor the rotation axis, as
/// nearly all real ones are centred. The axis is taken to pass through the origin.
void judge_radius(const std::string& origin, FoundGeometry& found) {
  const View& view = found.geometry.views().front();
  const double radius = view.curve.radius;
  const double source_detector = dot(view.first_pixel - view.source, view.normal());
  const double source_axis = -dot(view.source, view.normal());
  if (agree_within(0.02, radius, source_detector) ||
      agree_within(0.02, radius, source_detector - source_axis)) {
    return;
  }
  const auto doubt = [&](const std::string& what) {
    found.warnings.push_back(
        {origin + ": " + what,
         fmt::format("a detector that is centred on the source has a radius of "
                     "{:.6g} mm",
                     source_detector),
         Severity::doubt});
  };
  if (const auto conflict = radius_conflict(radius, source_axis, source_detector)) {
    doubt(*conflict);
  } else if (agree_within(1e-4, radius, source_axis)) {
    doubt(fmt::format(
        "a detector radius of {:.6g} mm is the distance from the source to the axis, which centres "
        "the detector on neither",
        radius));
  } else if (agree_within(0.02, radius, 1000 * source_detector)) {
    doubt(fmt::format("a detector radius of {:.6g} looks like micrometres, but is read as mm",
                      radius));
  } else {
    found.notes.push_back(fmt::format(
        "the detector's radius of {:.6g} mm centres it on neither the source, which is {:.6g} mm "
        "from it, nor the axis",
        radius, source_detector));
  }
}

}  // namespace

void apply_detector_radius(std::optional<double> radius, FoundGeometry& found) {
  const std::string origin = radius ? "--detector-radius" : "the geometry";
  if (radius) found.geometry = concerning(origin, [&] { return with_radius(found, *radius); });
  if (found.geometry.curved()) judge_radius(origin, found);
}

}  // namespace conebeam::scanners
