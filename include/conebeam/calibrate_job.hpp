#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conebeam/ball_phantom.hpp"
#include "conebeam/job.hpp"

namespace conebeam {

/// The arguments of `conebeam calibrate`.
struct CalibrateJob {
  ScanInput scan;
  std::optional<std::filesystem::path> output;
  /// "rtk", "matrices" or "astra". Default: rtk for a name that ends in .xml, or else matrices.
  std::string format;
  /// The known positions of the balls, or the file that lists them, or nothing.
  std::variant<std::monostate, std::filesystem::path, std::vector<Ball>> balls;
  std::optional<double> spacing;  ///< As in BallOptions.
  bool scanner_frame = false;     ///< As in BallOptions.
  ScanOptions options;
};

/// Opens and calibrates the scan, and writes the geometry unless the result is in doubt. The
/// geometry describes the images as they are stored, even if the options crop or bin them.
BallCalibration run(const CalibrateJob& job, const JobHooks& hooks = {});

/// The text of `calibrate --json`.
std::string to_json(const BallCalibration& calibration);

}  // namespace conebeam
