#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/alignment.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/images.hpp"
#include "conebeam/options.hpp"
#include "io/scanners/vendor.hpp"

namespace conebeam::scanners {

/// What the images and the scanner's files contribute to the geometry, besides the user's options.
struct ImageFacts {
  Detector detector;
  Index views = 0;  ///< Used unless a file lists the views.
  std::optional<std::array<double, 2>> pixel;
  std::optional<ImageInfo> header;  ///< Absent if the views are not its images as they are stored.
  const VendorScan* vendor = nullptr;        ///< The scanner's own record, if there is one.
  std::vector<std::filesystem::path> files;  ///< One for each view, or none.
  std::vector<Shift> shifts;  ///< How far the content of each view has moved, if that is known.
};

struct FoundGeometry {
  Geometry geometry;
  std::optional<GeometryFormat> format;  ///< The format of the --geometry file, if there is one.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  AssumedLengths assumed_lengths = AssumedLengths::none;
};

/// Builds the geometry from a file or from the options, and moves each detector by `images.shifts`.
/// Throws InputError, naming what is missing.
FoundGeometry find_geometry(const ScanOptions& options, const ImageFacts& images);

/// Whether the --geometry file is RTK's XML, and not a table of numbers.
bool has_rtk_geometry(const ScanOptions& options);

}  // namespace conebeam::scanners
