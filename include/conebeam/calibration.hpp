#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/scan.hpp"
#include "conebeam/types.hpp"

// What a scan's own pixels say about it, and smaller scans for a quick look. docs/calibration.md
// has the methods and their limits.

namespace conebeam {

/// Where the rotation axis appears on the detector, as in CircularOrbit.
struct AxisPosition {
  double column = 0;
  double tilt = 0;
};

/// The geometry with every detector slid and rolled in its own plane, so that the axis appears
/// there on average. Throws InputError if the axis runs along the rows.
Geometry with_axis(const Geometry& geometry, AxisPosition axis);

/// The threads and memory that find_axis() and find_exposure() may use.
struct CalibrationLimits {
  int threads = 0;   ///< 0 uses every core.
  Index memory = 0;  ///< Bytes for reading views, of which at least one is read. 0 is 1 GiB.
};

inline constexpr Index fewest_rows_for_tilt = 8;

struct AxisSearch {
  bool column = true;
  bool tilt = true;
  CalibrationLimits limits;
};

struct FoundAxis {
  std::optional<double> column;  ///< Absent unless it was sought and found.
  std::optional<double> tilt;
  std::vector<Diagnostic> warnings;  ///< Why one is absent or doubtful.
};

/// Finds the axis about which rays best match their opposites, in a sample of the views. A column
/// or tilt that is not sought keeps the value that the scan's geometry gives it.
FoundAxis find_axis(const Scan& scan, const AxisSearch& search = {});

struct FoundExposure {
  Exposure exposure;
  /// Whether any pixels saw air in every view. If none did, a flat image is kept as it is. Without
  /// one, the flat is a single value, taken from the brightest pixels.
  bool saw_air = false;
};

/// Measures the open beam in each view of a scan of intensities, from pixels that see air in all of
/// them. It keeps the scan's dark image, and its flat if that has a value for each pixel.
FoundExposure find_exposure(const Scan& scan, const CalibrationLimits& limits = {});

/// A scan whose pixels are the means of bins of `columns` by `rows`. Incomplete bins are dropped,
/// and bad pixels are mended first. FDK and the solvers bin such a scan on their device.
Scan binned(Scan scan, Index columns, Index rows);

/// A scan of a part of the detector.
Scan cropped(Scan scan, Range columns, Range rows);

/// A scan of views 0, n, 2n and so on.
Scan every_nth_view(Scan scan, Index n);

}  // namespace conebeam
