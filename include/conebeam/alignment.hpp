#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/scan.hpp"

// Aligns the views of a scan that drifts or jitters. docs/alignment.md has the method and its
// limits.

namespace conebeam {

/// How far the content of a view has moved, in columns and rows. Positive is towards higher
/// indices.
using Shift = std::array<double, 2>;

/// Returns the geometry of views whose content has moved by `shifts`. Each detector slides the
/// opposite way in its own plane, so no pixel is resampled. Throws InputError unless there is a
/// shift for each view.
Geometry shifted(const Geometry& geometry, std::span<const Shift> shifts);

/// The device and the resources that a search for shifts or motion may use.
struct ShiftSearch {
  std::string device = "auto";  ///< The device and the limits are as in FdkOptions.
  int threads = 0;
  Index memory = 0;  ///< The views are binned further if they would not fit.
  Index device_memory = 0;
};

/// How well the views determine their shifts along one axis of the detector. Sizes are root mean
/// squares, in pixels.
struct ShiftEvidence {
  bool measured = false;   ///< False if the views cannot reveal such shifts, which are then all 0.
  double uncertainty = 0;  ///< The uncertainty of the shifts that are returned.
  double clear = 0;  ///< The part that varies between views and clearly exceeds its uncertainty.
  /// The part that is not returned, because faults in the data may explain it.
  double left_out = 0;
};

struct FoundShifts {
  std::vector<Shift> shifts;              ///< One for each view, for shifted().
  std::array<ShiftEvidence, 2> evidence;  ///< The first is for columns, and the second for rows.
  /// The squared difference between the views and their reprojection, as a fraction of what it was
  /// with no shifts.
  double misfit = 1;
  std::string obstacle;  ///< Why the shifts could not be measured, or empty if they were.
};

/// Finds the shifts with which the views best match the projections of their own reconstruction.
/// Translating the whole object would also shift every view, and the data cannot reveal that. The
/// shifts therefore hold no such translation, and the object stays at its mean position.
FoundShifts find_shifts(const Scan& scan, const ShiftSearch& search = {});

/// Runs the search of find_shifts() on the CPU, with about a hundred coarsely binned views. This is
/// a quick test of whether a scan moves at all, so the result has no `shifts`.
FoundShifts probe_shifts(const Scan& scan, const ShiftSearch& search = {});

}  // namespace conebeam
