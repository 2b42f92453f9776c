#pragma once

#include <string>
#include <vector>

#include "conebeam/scan.hpp"
#include "views/detector_rows.hpp"

namespace conebeam {

/// What lies at the ends of a scan's rows. The ramp filter takes it for granted that they end in
/// air.
struct RowEnds {
  /// The columns that are left without any steady shadow, such as a collimator's, that lies at an
  /// end with air between it and the object.
  Range unshaded;

  /// Some rows end inside the object, which so reaches past the field of view.
  bool truncated = false;

  /// Most rows do not even fall towards their ends, so nothing shows how far the object goes on.
  bool unbounded = false;
};

/// Looks at a sample of the rows. Only the `outer` ends can be truncated.
RowEnds inspect_row_ends(const Scan& scan, OuterEnds outer);

/// Tells the user that only the `unshaded` of so many columns are used.
std::string shadow_note(Range unshaded, Index columns);

namespace row_ends {

/// The line integrals of that sample.
std::vector<std::vector<float>> sampled_integrals(const Scan& scan);

}  // namespace row_ends

}  // namespace conebeam
