// Analyses a helix for FDK: its pitch, its field, and the reasons to doubt or refuse it.

#include <fmt/format.h>

#include <algorithm>

#include "geometry/angles.hpp"
#include "geometry/helical_field.hpp"

namespace conebeam {
namespace {

/// A pitch is refused if it leaves less than this part of the field's radius.
constexpr double least_field = 0.5;

void check_helical_steps(const Helix& helix, Orbit& orbit) {
  const double step = 360 * helix.turns.back() / double(helix.turns.size() - 1);
  double gap = 0;
  for (std::size_t k = 1; k < helix.turns.size(); ++k) {
    gap = std::max(gap, 360 * (helix.turns[k] - helix.turns[k - 1]));
  }
  const std::string found =
      fmt::format("the helix has a gap of {:.1f} degrees among steps of {:.2g}", gap, step);
  constexpr auto cure = "check for lost views, or use 'conebeam iterate'";
  if (step > widest_gap) {
    orbit.warnings.push_back(
        {fmt::format("the views are {:.3g} degrees apart, which is too few for a helix", step),
         "use 'conebeam iterate --method tv'", Severity::doubt});
  } else if (gap - step > widest_gap) {
    orbit.warnings.push_back({found + ", which FDK cannot bridge", cure, Severity::doubt});
  } else if (gap > harmless_gap && gap > 2.5 * step) {
    orbit.warnings.push_back({found + ": expect streaks", cure});
  }
}

/// Shrinks the field to where all lines are measured, and returns a refusal if too little is left.
/// If the pitch is too high for a displaced detector's long side, the short side may still give a
/// field.
std::optional<std::string> check_pitch(const Geometry& geometry, const Helix& helix, Orbit& orbit) {
  const HelicalField field(geometry, helix, orbit);
  const double whole = orbit.field_radius;
  const double limit = field.greatest_feed(whole);
  if (!(field.low < field.high)) return "the views have no rows in common about their sources";
  if (helix.feed <= limit) return {};

  orbit.field_radius = field.radius_within(whole);
  if (orbit.coverage == Coverage::offset) {
    Orbit centred = orbit;
    centred.coverage = Coverage::full;
    centred.field_radius =
        HelicalField(geometry, helix, centred).radius_within(std::ranges::min(orbit.reach));
    if (centred.field_radius > orbit.field_radius) orbit = centred;
  }
  const std::string found = fmt::format(
      "the pitch is {:.3g} ({:.4g} mm a turn, with {:.4g} mm seen on the axis), but this "
      "detector's limit is {:.3g} ({:.4g} mm a turn)",
      orbit.pitch, helix.feed, helix.feed / orbit.pitch, orbit.pitch * limit / helix.feed, limit);
  if (orbit.field_radius < least_field * whole) return found + ", so lines are missing everywhere";
  orbit.warnings.push_back(
      {fmt::format("{}, so the field's radius shrinks from {:.4g} to {:.4g} mm", found, whole,
                   orbit.field_radius),
       "a smaller feed keeps all of it"});
  return {};
}

/// Returns the reason why FDK cannot reconstruct the helix, if there is one.
std::optional<std::string> check_helix(const Geometry& geometry, const Helix& helix, Orbit& orbit) {
  if (orbit.path == OrbitPath::laminography) return "the helix's rays slant to its axis";
  if (orbit.alternates) return "the helix's detector is displaced to both sides in turn";
  if (helix.wobble > 0.1 * orbit.field_height) {
    return fmt::format(
        "the helix's feed is not steady: the views stray {:.3g} mm along the axis from {:.4g} mm a "
        "turn",
        helix.wobble, helix.feed);
  }
  const double fan = geometry.parallel() ? 0 : std::asin(orbit.field_radius / orbit.source_axis);
  const double needed = 0.05 + (orbit.coverage == Coverage::offset ? 1 : 0.5 + degrees(fan) / 180);
  if (!(orbit.turns >= needed)) {
    return fmt::format("the helix makes {:.2f} turns, but FDK needs {:.2f}", orbit.turns, needed);
  }
  if (geometry.view_count() < 12) return "the helix has too few views";
  check_helical_steps(helix, orbit);
  return check_pitch(geometry, helix, orbit);
}

}  // namespace

Orbit helical_orbit(const Geometry& geometry, const Helix& helix) {
  Orbit orbit = analyse_orbit(unwound(geometry, helix.axis.direction));
  orbit.feed = helix.feed * dot(helix.travel, orbit.axis);
  orbit.pitch = helix.feed / orbit.field_height;
  orbit.turns = helix.turns.back();
  if (!orbit.refusal) {
    const Geometry upright = orbit.sideways ? transposed(geometry) : geometry;
    if (const auto reason = check_helix(upright, helix, orbit)) {
      orbit.refusal = *reason + "; check --feed, or use 'conebeam iterate', which takes any orbit";
    }
  }
  // If the long side is not used, the detector is treated as centred.
  orbit.displaced = orbit.coverage == Coverage::offset;
  orbit.path = OrbitPath::helix;
  orbit.field_height += helix.feed * orbit.turns;
  return orbit;
}

}  // namespace conebeam
