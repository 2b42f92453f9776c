#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conebeam/orbit.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// A scan whose truncated rows are continued until they end in air.
///
/// Truncated views do not fix the level of the values (Natterer, The Mathematics of Computerized
/// Tomography, 1986, on the interior problem). On a grid as wide as the field, a solver makes the
/// values too high, and on a wider grid too low. So the rows are continued as in FDK, and give a
/// first estimate on a grid that holds all that they show. The solver then fits the measured rays
/// alone, and keeps that estimate's level. A solver with a prior would drift from that level, so it
/// fits the continued rays too.
struct RowContinuation {
  /// Fills in the other members from a sample of the scan's rows. Without an orbit around the
  /// object, the rows cannot be continued, and this only finds whether they are truncated.
  void inspect(const std::optional<Orbit>& orbit);

  /// The geometry of some rows, including the added columns.
  [[nodiscard]] Geometry geometry(Range rows) const;

  /// Copies some rows of line integrals to `extended`, and fills in the added columns.
  void extend(const float* measured, Range rows, Index rows_per_view, float* extended) const;

  /// The columns of the continued rows that were measured in every view.
  [[nodiscard]] Range measured_columns() const;

  struct ViewEnds {
    Index before;  ///< The number of added columns that precede the measured ones.
    double axis_column;
  };

  /// The scan, with any collimator's shadow cropped. If its rows are continued, they lie along the
  /// source's motion.
  Scan scan;
  bool inspected = false;  ///< The rows are known to end in air, once they are continued.
  bool truncated = false;
  Index added = 0;                ///< The columns that are added to each row.
  std::vector<ViewEnds> by_view;  ///< Empty if no columns are added.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

}  // namespace conebeam
