#pragma once

#include <memory>
#include <optional>
#include <string>

#include "conebeam/calibration.hpp"
#include "conebeam/scan.hpp"

// Corrects for an open beam that changes during a scan. docs/calibration.md has the methods.

namespace conebeam {

/// Returns the exposure that find_exposure() measures, but only if the source drifts by more than
/// the noise of that measurement. A few dozen views decide this, so a steady scan is not read in
/// full.
std::optional<Exposure> find_drift(const Scan& scan, const CalibrationLimits& limits = {});

struct DynamicFlatSearch {
  /// The views are left as they are unless the fit removes at least this fraction of their
  /// unevenness, from 0 to 1.
  double least_gain = 0;
  CalibrationLimits limits;
};

struct DynamicFlats {
  /// The corrected scan, whose views look as if the beam had kept the shape of the mean flat. If
  /// the input had no Exposure::view_scale, this scan gets the one that find_drift() measures.
  Scan scan;
  /// The number of flat-field patterns that each view was fitted with, or 0 if there was no fit.
  Index components = 0;
  std::string note;  ///< What was found, in words.
};

/// Fits a flat to each view, as a mix of the patterns in which the frames of `flats` differ. The
/// flat of the scan's exposure must be the mean of those frames. The result keeps no reference to
/// the frames. Throws InputError if there are too few frames, or if the limits allow too little
/// memory.
DynamicFlats fit_dynamic_flats(const Scan& scan,
                               const std::shared_ptr<const ProjectionSource>& flats,
                               const DynamicFlatSearch& search = {});

}  // namespace conebeam
