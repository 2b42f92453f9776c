#include "fbp/preparation.hpp"

#include <fmt/format.h>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "geometry/laminography.hpp"
#include "views/missing_lines.hpp"
#include "views/row_ends.hpp"

namespace conebeam {
namespace {

Orbit supported_orbit(const Geometry& geometry) {
  Orbit orbit = analyse_orbit(geometry);
  if (orbit.refusal) throw InputError(*orbit.refusal);
  return orbit;
}

/// Crops the shaded columns. A shadow at the detector's edge would be reconstructed as a ring
/// around the field, and would lower all values inside it.
void leave_out_shadows(PreparedScan& prepared, const Scan& scan, Range unshaded) {
  const Detector detector = scan.geometry.detector();
  if (unshaded.size() == detector.columns) return;
  prepared.notes.push_back(shadow_note(unshaded, detector.columns));
  prepared.changed = cropped(scan, unshaded, {0, detector.rows});
  const bool sideways = prepared.orbit.sideways;
  prepared.orbit = supported_orbit(prepared.changed->geometry);
  prepared.orbit.sideways = sideways;
}

/// On a rolled detector, the outer rows may end inside a long object even if it is narrow enough
/// for the field. So only the middle row is inspected.
RowEnds ends_of(const Scan& scan, const Orbit& orbit) {
  if (orbit.roll <= max_filtered_roll) return inspect_row_ends(scan, orbit);
  const auto [columns, rows] = scan.geometry.detector();
  return inspect_row_ends(cropped(scan, {0, columns}, {rows / 2, rows / 2 + 1}), orbit);
}

/// Warns if a displaced detector leaves lines unmeasured. If the views cannot be read, the warning
/// can only say how large the object may be.
void check_missing_lines(PreparedScan& prepared, const Scan& scan, bool may_read) {
  const Orbit& orbit = prepared.orbit;
  if (!doubts_among(orbit.warnings).empty() || !lacks_outer_lines(scan.geometry, orbit)) return;
  const std::string cause = fmt::format(
      "a displaced detector needs a whole turn, or arcs that complete each other, but these views "
      "lack many of the lines further than {:.3g} mm from the axis",
      orbit.field_radius);
  constexpr auto cure = "scan a whole turn, or use 'conebeam iterate'";
  if (!may_read) {
    prepared.warnings.push_back(
        {cause + ": values are wrong if the object reaches among them", cure});
  } else if (meets_missing_lines(scan, orbit)) {
    prepared.warnings.insert(
        prepared.warnings.begin(),
        {cause + ", and the object reaches among them", cure, Severity::doubt});
  }
}

void treat_truncation(PreparedScan& prepared, const RowEnds& ends) {
  const Orbit& orbit = prepared.orbit;
  const auto doubt = [&](const std::string& cause, const std::string& cure) {
    prepared.warnings.push_back({cause, cure, Severity::doubt});
  };
  Corrections& corrections = prepared.corrections;
  if (corrections.truncation || corrections.mirror_pad > 0) return;
  if (orbit.roll > max_filtered_roll) {
    doubt(fmt::format("the views are truncated, which raises values and leaves a bright rim, and "
                      "rows that are rolled by {:.1f} degrees cannot be continued",
                      orbit.roll),
          "use 'conebeam iterate' with a grid that holds the whole object");
  } else if (ends.unbounded && orbit.path != OrbitPath::laminography) {
    doubt(
        "the views do not fall towards their edges: either they are intensities and not line "
        "integrals, or they are truncated so far that the level of the values is unknown",
        "give --flat or --i0 for intensities, or --truncation to accept an estimate of the level");
  } else {
    corrections.truncation = true;
    prepared.notes.emplace_back(
        "the views are truncated, so their rows are continued as with --truncation");
  }
}

std::string missing_cone_note(const Orbit& orbit) {
  return fmt::format(
      "this is laminography at {:.3g} degrees, which does not measure the frequencies within that "
      "angle of the axis: a ball reads {:.0f}% of its value, wide flat features much less, and "
      "each slice shows a blur of the others",
      orbit.laminography, 100 * std::cos(radians(orbit.laminography)));
}

}  // namespace

PreparedScan prepare_for_filter(const Scan& scan, const Corrections& corrections) {
  PreparedScan prepared{{}, supported_orbit(scan.geometry), corrections};
  if (prepared.orbit.sideways) {
    prepared.changed = turned(scan);
    prepared.notes.emplace_back(
        "the source moves along the image's columns, so each view is turned");
  }
  if (prepared.orbit.path == OrbitPath::laminography) {
    prepared.notes.push_back(missing_cone_note(prepared.orbit));
  }
  // A plate is often too faint to be told from air, so its rows are always continued. Continuing
  // air changes nothing.
  const bool plate = expects_plate(prepared.orbit);
  if (plate && corrections.mirror_pad == 0) {
    prepared.corrections.truncation = corrections.truncation.value_or(true);
  }
  const bool may_read = corrections.truncation != false && !scan.projections->layout().live;
  if (may_read) {
    const Scan& upright = prepared.changed ? *prepared.changed : scan;
    const RowEnds ends = ends_of(upright, prepared.orbit);
    leave_out_shadows(prepared, upright, ends.unshaded);
    prepared.truncated = ends.truncated;
    if (ends.truncated && !plate) treat_truncation(prepared, ends);
  }
  check_missing_lines(prepared, prepared.changed ? *prepared.changed : scan, may_read);
  const std::vector<Diagnostic>& of_orbit = prepared.orbit.warnings;
  prepared.warnings.insert(prepared.warnings.begin(), of_orbit.begin(), of_orbit.end());
  return prepared;
}

}  // namespace conebeam
