#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/scan.hpp"
#include "conebeam/types.hpp"

// Finds the rotation axis and the open beam from a scan's own pixels, and makes smaller scans for a
// quick look. docs/calibration.md has the methods and their limits.

namespace conebeam {

/// Where the rotation axis appears on the detector, as in CircularOrbit.
struct AxisPosition {
  double column = 0;
  double tilt = 0;
};

/// Returns the geometry with every detector slid and rotated in its own plane, so that on average
/// the rotation axis appears at `axis`. Throws InputError if the axis runs along the rows.
Geometry with_axis(const Geometry& geometry, AxisPosition axis);

/// The threads and memory that find_axis() and find_exposure() may use.
struct CalibrationLimits {
  int threads = 0;  ///< 0 uses every core.
  /// The bytes available for reading views, or 0 for 1 GiB. At least one view is always read.
  Index memory = 0;
};

/// The tilt of the axis can be found only on a detector with at least this many rows.
inline constexpr Index fewest_rows_for_tilt = 8;

/// Which of the axis's column and tilt find_axis() searches for.
struct AxisSearch {
  bool column = true;
  bool tilt = true;
  CalibrationLimits limits;
};

struct FoundAxis {
  std::optional<double> column;  ///< Absent unless it was sought and found.
  std::optional<double> tilt;
  std::vector<Diagnostic> warnings;  ///< Why the column or the tilt is absent or doubtful.
};

/// Finds the rotation axis for which opposite rays agree best, in a sample of the views. A column
/// or tilt that is not searched for keeps its value from the scan's geometry.
FoundAxis find_axis(const Scan& scan, const AxisSearch& search = {});

struct FoundExposure {
  Exposure exposure;
  /// Whether any pixels saw only air in every view. If none did, the scan's flat image is kept
  /// unchanged or, if there is no such image, the flat is a single value from the brightest pixels.
  bool saw_air = false;
};

/// Measures the open beam in each view of a scan of intensities, from the pixels that see only air
/// in every view. The result keeps the scan's dark image, and also its flat if that has a value for
/// each pixel.
FoundExposure find_exposure(const Scan& scan, const CalibrationLimits& limits = {});

/// Returns a scan whose pixels are the means of bins of `columns` by `rows` pixels. Incomplete bins
/// are dropped, and bad pixels are repaired first. FDK and the solvers do the binning on their
/// device.
Scan binned(Scan scan, Index columns, Index rows);

/// Returns a scan of a part of the detector.
Scan cropped(Scan scan, Range columns, Range rows);

/// Returns a scan of views 0, n, 2n and so on.
Scan every_nth_view(Scan scan, Index n);

}  // namespace conebeam
