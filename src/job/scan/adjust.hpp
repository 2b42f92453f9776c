#pragma once

#include "conebeam/cluster.hpp"
#include "conebeam/open.hpp"
#include "io/scanners/scan_geometry.hpp"
#include "job/scan/locate.hpp"

namespace conebeam::job {

/// What a scan was made from, if it came from files.
struct ScanFiles {
  Location& location;
  const scanners::ImageFacts& images;
  /// The frames that the mean flat was made from, if there are any.
  std::shared_ptr<const ProjectionSource> flats;
};

/// Finds the parts of the geometry that the options leave to `auto` or that a scanner's files leave
/// open, from the images as they are stored. Call settle_open_beam() first. The scan is then
/// cropped, thinned and binned, as the options ask. What is found and done is recorded in `info`.
///
/// For a scan from `files`, an axis that is found gives exactly the same geometry as the same
/// values would if they were given as options.
Scan adjust(Scan scan, ScanInfo& info, const std::optional<ScanFiles>& files = {},
            Cluster* cluster = nullptr);

/// Returns the threads and the memory that the options allow a search to use.
CalibrationLimits limits_of(const ScanOptions& options);

}  // namespace conebeam::job
