#include "geometry/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "geometry/measured_rays.hpp"

namespace conebeam {
namespace {

/// Parallel views still count as half a turn if they fall short of it by this many degrees.
constexpr double allowed_shortfall = 5;

/// The widest gap among the angles. Gaps that only a stray view separates count as one.
Gap widest_opening(const std::vector<Gap>& gaps) {
  Gap widest;
  for (std::size_t first = 0; first < gaps.size(); ++first) {
    Gap opening = gaps[first];
    for (std::size_t k = 1; k < gaps.size(); ++k) {
      const Gap next = gaps[(first + k) % gaps.size()];
      if (std::abs(std::remainder(opening.start + opening.width - next.start, 360)) > 1e-6) break;
      opening.width += next.width;
    }
    if (opening.width > widest.width) widest = opening;
  }
  return widest;
}

/// Sets the orbit's start, span and arc, and classifies the scan as full, offset, short or limited.
void describe(const MeasuredRays& rays, bool parallel, Orbit& orbit) {
  const AngleSpread spread = spread_of(orbit.angles);
  const std::vector<Gap> gaps = sampling_of(orbit.angles).gaps;
  const Gap opening = widest_opening(gaps);
  const bool has_ends = opening.width >= wide_gap;
  orbit.start = has_ends ? wrap(opening.start + opening.width) : spread.start;
  orbit.span = 360 - (has_ends ? opening.width : spread.largest_gap);

  const bool widened =
      rays.inner_radius() > 0 ? rays.field_radius() > rays.inner_radius() : !has_ends;
  const bool closed = !has_ends && (widened || !spread.is_open());
  orbit.arc = closed ? 360 : orbit.span + spread.step;
  // Opposite parallel views are mirror images, so half a turn closes on itself.
  const double allowance =
      parallel ? std::max(spread.step, std::min(spread.second_gap, wide_gap)) + allowed_shortfall
               : 0;
  double measured = 360;
  for (const Gap gap : gaps) measured -= gap.width >= wide_gap ? gap.width : 0;
  const bool enough =
      orbit.path == OrbitPath::laminography ? !has_ends : measured + allowance >= 180;
  orbit.coverage = widened  ? Coverage::offset
                   : closed ? Coverage::full
                   : enough ? Coverage::partial
                            : Coverage::limited;
}

void measure_extent(const MeasuredRays& rays, Orbit& orbit) {
  orbit.displaced = rays.displaced();
  orbit.alternates = rays.bands().size() > 1;
  for (const MeasuredRays::Band& band : rays.bands()) {
    for (const int side : {0, 1}) {
      orbit.reach[side] = std::max(orbit.reach[side], band.placement.reach[side]);
    }
  }
  const double radius =
      rays.inner_radius() > 0 ? rays.field_radius() : std::ranges::max(orbit.reach);
  orbit.field_radius = radius + 0.5 * orbit.resolution;
}

/// Warns if a displaced detector lacks the few columns that every row needs beyond the axis.
void check_overlap(const MeasuredRays& rays, Orbit& orbit) {
  const double near = rays.inner_radius();
  const bool offset = orbit.coverage == Coverage::offset;
  if (orbit.overlap <= 0) {
    orbit.overlap = near;
    const auto loses_axis = [](const MeasuredRays::Band& band) {
      return std::ranges::min(band.placement.reach) > 0 &&
             std::ranges::min(band.placement.overlap) <= 0;
    };
    if (offset && std::ranges::any_of(rays.bands(), loses_axis)) {
      orbit.warnings.push_back(
          {"the rotation axis leaves the displaced detector in its outer rows: their slices will "
           "be wrong near the axis",
           "leave those rows out with --crop", Severity::doubt});
    }
  }
  if (offset && near < 2 * orbit.resolution) {
    orbit.warnings.push_back(
        {fmt::format(
             "the rotation axis is only {:.1f} pixels from the detector's edge: values near "
             "it will be wrong",
             near / orbit.resolution),
         "check --axis-column, or scan with more overlap", Severity::doubt});
  }
}

/// The arc that a single sweep of the source needs, to measure every line within the field.
double needed_arc(const MeasuredRays& rays, bool parallel, const Orbit& orbit) {
  if (orbit.path == OrbitPath::laminography) return 360;
  return parallel ? 180 : 180 + 2 * degrees(std::asin(rays.field_radius() / orbit.source_axis));
}

/// Warns of lines that no view measured. A few of them cause streaks, and many cause wrong values.
void check_unmeasured_lines(const MeasuredRays& rays, bool parallel, Orbit& orbit) {
  const bool folded = rays.bands().front().period < 360;
  const double step = spread_of(orbit.angles, folded ? 180 : 360).step;
  double long_step = 0;
  for (const MeasuredRays::Band& band : rays.bands()) {
    long_step = std::max(long_step, band.sampling.widest_step);
  }
  const double missing = std::max(rays.missing(), long_step - step);
  const bool too_much = missing > widest_gap + 1e-6;
  const double needed = needed_arc(rays, parallel, orbit);
  const double shortfall = needed - orbit.arc;
  const std::string gap = fmt::format(
      "the angles have a gap of {:.1f} degrees among steps of {:.2g}", missing + step, step);
  constexpr auto check_views = "check for lost views, or use 'conebeam iterate'";

  if (step > 2 * widest_gap + 1e-6) {
    orbit.warnings.push_back(
        {fmt::format("the views are {:.3g} degrees apart, which is too few for FDK", step),
         "use 'conebeam iterate --method tv'", Severity::doubt});
  } else if (too_much && shortfall > widest_gap - 1) {
    orbit.warnings.push_back(
        {fmt::format("the arc of {:.1f} degrees is too short: FDK needs {:.1f}, so edges will be "
                     "missing and values wrong",
                     orbit.arc, needed),
         "scan a longer arc, or use 'conebeam iterate --method tv'", Severity::doubt});
  } else if (too_much) {
    orbit.warnings.push_back({gap + ", which FDK cannot bridge", check_views, Severity::doubt});
  } else if (!parallel && orbit.path != OrbitPath::laminography && shortfall > 0 &&
             orbit.arc > 180 && missing < shortfall + step) {
    orbit.warnings.push_back(
        {fmt::format(
             "the arc of {:.1f} degrees is a little short of the {:.1f} that the whole field "
             "needs: expect faint streaks further than {:.3g} mm from the axis",
             orbit.arc, needed, orbit.source_axis * std::sin(radians(orbit.arc - 180) / 2)),
         "a longer arc avoids them"});
  } else if (missing + step > harmless_gap + 1e-6 &&
             (rays.missing() > 0 || long_step > 10 * step)) {
    orbit.warnings.push_back({gap + ": expect streaks", check_views});
  }
}

}  // namespace

void check_coverage(const Geometry& upright, Orbit& orbit) {
  const MeasuredRays rays(upright, orbit);
  describe(rays, upright.parallel(), orbit);
  measure_extent(rays, orbit);
  if (rays.inner_radius() <= 0) {
    orbit.refusal = fmt::format(
        "the rotation axis does not cross the detector in every view (it lies near column {:.1f}), "
        "so the middle of the object is never seen",
        orbit.axis_column);
    return;
  }
  check_overlap(rays, orbit);
  check_unmeasured_lines(rays, upright.parallel(), orbit);
}

}  // namespace conebeam
