#pragma once

#include <string>
#include <vector>

#include "conebeam/scan.hpp"
#include "scan/sampled_rows.hpp"
#include "views/detector_rows.hpp"

namespace conebeam {

/// What lies at the ends of a scan's rows. The ramp filter assumes that rows end in air.
struct RowEnds {
  /// The columns that remain after removing a fixed shadow at either end, such as a collimator's. A
  /// shadow counts only if there is air between it and the object.
  Range unshaded;

  /// Some rows end inside the object, so the object extends beyond the field of view.
  bool truncated = false;

  /// Most rows do not even fall towards their ends, so nothing shows how far the object goes on.
  bool unbounded = false;
};

/// Inspects a sample of the rows. Only the `outer` ends can be truncated.
RowEnds inspect_row_ends(const Scan& scan, OuterEnds outer);

/// Inspects a sample of the rows, and takes each view's outer ends from the orbit.
RowEnds inspect_row_ends(const Scan& scan, const Orbit& orbit);

/// The note that tells the user that only the `unshaded` columns are used.
std::string shadow_note(Range unshaded, Index columns);

namespace row_ends {

/// Turns sampled rows of a scan into line integrals.
std::vector<SampledRow> line_integrals_of(const Scan& scan, std::vector<SampledRow> rows);

/// The line integral above which a ray surely crosses the object. For a faint object, it is a
/// quarter of the rows' peak value.
float object_threshold_of(const std::vector<SampledRow>& rows);

}  // namespace row_ends

}  // namespace conebeam
