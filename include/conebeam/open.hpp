#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/calibration.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/options.hpp"
#include "conebeam/pose.hpp"
#include "conebeam/scan.hpp"

namespace conebeam {

/// The options that reproduce a scan, with the values that were found in place of "auto".
struct Settings {
  /// The folder, pattern or file that the scan is read from. Absent for a scan in memory.
  std::optional<std::filesystem::path> scan;
  ScanOptions options;
  /// The values for `options.i0_factors`, if they were found or read. There is one for each view.
  std::vector<float> i0_factors;
  /// The values for `options.shifts`, if they were found or read: how far the content of each view
  /// has moved, in columns and rows.
  std::vector<std::array<double, 2>> shifts;
  /// The values for `options.poses`, if they were found or read.
  std::vector<Pose> poses;
  /// The values for `options.signal`, if they were found or read: each view's phase, from 0 to 1.
  std::vector<double> signal;
};

/// What a scan's files and options say. Without images, some of it may be unknown.
struct ScanInfo {
  std::string format;  ///< The format of the images or, without images, of the parameter file.
  std::optional<PixelType> pixel_type;  ///< Absent if there are no images.
  std::optional<Index> views;
  std::optional<Detector> detector;  ///< The size of a view, after any `rotate`.
  std::optional<std::array<double, 2>> pixel;
  std::optional<double> source_axis;  ///< As in Orbit. Absent for a parallel beam.
  std::optional<double> source_detector;
  std::optional<double> arc;
  /// From open(), this is the geometry after any `crop`, `bin` or `every`.
  std::optional<Geometry> geometry;
  /// The axis in stored pixels, if `crop`, `bin` or `every` was applied.
  std::optional<AxisPosition> stored_axis;
  /// Whether the angles were negated. It is absent unless a direction was given or sought.
  std::optional<bool> reversed;

  ScanOptions options;  ///< The given options, merged over those of the scan.toml.
  /// The settings that open the scan again with no search. Only open() completes them.
  Settings settings;
  std::vector<std::filesystem::path> files;  ///< Every input: images, flats, darks and parameters.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;

  std::string scanner;              ///< The scanner's own format, if the scan is in one.
  std::vector<std::string> doubts;  ///< What has not been verified about the reader of that format.
  /// Neither the scanner's files nor an option gives the position of the axis.
  bool axis_unstated = false;
  /// Why open() would throw for this scan, although describe() accepts it.
  std::optional<std::string> refusal;
};

struct OpenedScan : Scan {
  ScanInfo info;
};

/// Opens a folder, a pattern, a stack, a scan.toml or a scanner's own files. `options` override a
/// scan.toml beside the images, which in turn overrides the scanner's files. Flats and darks are
/// read now, and views when they are needed.
OpenedScan open(const std::filesystem::path& path, const ScanOptions& options = {});

/// Returns what open() would find, but does not read the flats and darks. It also accepts a
/// scan.toml or a geometry file whose images are absent, and then adds a warning.
ScanInfo describe(const std::filesystem::path& path, const ScanOptions& options = {});

/// Works like open_images(), but also accepts a scanner's own file, such as a .txrm or .h5, and
/// returns its views as they are stored.
std::shared_ptr<const ImageStack> open_stored_images(const std::filesystem::path& path,
                                                     const ImageOptions& options = {});

/// Returns the geometry of a scan that has no images yet. The options must therefore give
/// `detector` and, unless a file lists the views, `views`.
Geometry make_geometry(const ScanOptions& options);

/// Reconstructs into memory, with the grid, corrections and filter of the scan's options. The
/// volume is in 1/mm, with no smoothing or mask; run() in job.hpp applies those options too.
Volume fdk(const OpenedScan& scan);

}  // namespace conebeam
