#pragma once

#include "conebeam/corrections.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/orbit.hpp"
#include "device/row_corrections.hpp"

namespace conebeam {

/// Throws InputError, naming the correction.
void validate(const Corrections& corrections, const Orbit& orbit);

/// Which ends of the rows should lie in air. A displaced detector's short side should not.
struct OuterEnds {
  bool first = true;
  bool last = true;
};

OuterEnds outer_ends(const Geometry& geometry, const Orbit& orbit);

/// What devices do to each row, and the room that it takes.
struct RowPlan {
  RowCorrections corrections{};
  Range columns;           ///< Those that are filtered, counted from the detector's first.
  Index ramp_columns = 0;  ///< The length of row that the ramp is made for.
};

/// `columns` are those that would be filtered with no extension.
RowPlan plan_rows(const Corrections& corrections, const Geometry& geometry, const Orbit& orbit,
                  Range columns);

}  // namespace conebeam
